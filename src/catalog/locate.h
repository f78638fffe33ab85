/* From whatever path a user gives to the model that is meant. */
#pragma once

#include "model/model.h"

/* A store for what lies at a path that the user gave. */
struct store *store_for_models(const char *path, const struct model_options *options,
                               struct error *error);

/* If there is no such model, or no telling which, the error says what is there instead. */
bool locate(struct store *store, const char *path, struct location *location, struct arena *arena,
            struct error *error);

/* Locates and opens it, in a store of its own. */
struct model *model_open_path(const char *path, const struct model_options *options,
                              struct error *error);
