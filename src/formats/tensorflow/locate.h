/* From whatever path a user gives to the model that is meant. */
#pragma once

#include "formats/tensorflow/location.h"

/* The location's path is left NULL if there is none, unless the path is a part of a checkpoint that
 * lacks the rest: that fails. The path must outlive the location. */
bool tf_locate(struct store *store, const char *path, struct tf_location *location,
               struct arena *arena, struct error *error);

/* The same for a directory, but looks only for checkpoints and SavedModels. */
bool tf_locate_save(struct store *store, const char *directory, struct tf_location *location,
                    struct arena *arena, struct error *error);
