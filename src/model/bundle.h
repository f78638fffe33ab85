/* Opens a V2 checkpoint: reads its index and opens its shards, but reads no data. */
#pragma once

#include "base/source.h"
#include "model/checkpoint_files.h"
#include "model/problems.h"
#include "model/tensor.h"

/* Fills in a set that has its memo, path and verification. Fails if the index cannot be read; what
 * is wrong with shards goes to `problems`. */
bool bundle_load(struct tensor_set *set, const struct source *index,
                 const struct checkpoint_files *files, struct problems *problems,
                 struct arena *arena, struct error *error);
