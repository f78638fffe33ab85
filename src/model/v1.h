/* V1 checkpoints: each shard is a table that starts with a list of the slices in it. */
#pragma once

#include "model/checkpoint_files.h"
#include "model/piece.h"
#include "model/problems.h"

/* As bundle_load. Fails if no shard can be read. */
bool v1_load(struct tensor_set *set, const struct checkpoint_files *files,
             struct problems *problems, struct arena *arena, struct error *error);

/* Finds a piece's values, verifying the block that holds them. */
bool v1_locate(const struct piece *piece, struct elements *elements, struct arena *arena,
               struct error *error);
