/* From whatever path a user gives to the model that is meant. */
#pragma once

#include "model/location.h"

/* If there is no such model, or no telling which, the error says what is there instead. */
bool locate(const char *path, struct location *location, struct arena *arena, struct error *error);

/* The same for a directory, but looks no further to explain a failure. The location's path is left
 * NULL if there is no model. */
bool locate_in_directory(const char *directory, struct location *location, struct arena *arena,
                         struct error *error);

/* Whether TF Serving takes the name for a version, and which. */
bool parse_serving_version(const char *name, int64_t *version);
