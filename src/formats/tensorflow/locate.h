/* From whatever path a user gives to the model that is meant. */
#pragma once

#include "formats/tensorflow/location.h"

/* For a file or a prefix. The location's path is left NULL if there is no model, unless the path is
 * a part of a checkpoint that lacks the rest: that fails. The path must outlive the location. */
bool tf_locate(struct store *store, const char *path, struct tf_location *location,
               struct arena *arena, struct error *error);

/* For a folder. The location's path is left NULL if it has no model; `*has_lone_shard` is then set
 * if it has a shard whose index is lost. With `only_saves`, graphs are not looked for. */
bool tf_locate_in(const struct listing *folder, bool only_saves, struct tf_location *location,
                  bool *has_lone_shard, struct arena *arena, struct error *error);

/* See `owns_file` in struct folder_rules. */
bool tf_owns_file(const struct listing *listing, struct span name);
