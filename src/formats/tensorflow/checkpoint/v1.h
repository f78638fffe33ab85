/* V1 checkpoints: each shard is a table that starts with a list of the slices in it. */
#pragma once

#include "formats/tensorflow/checkpoint/checkpoint_files.h"
#include "model/model.h"

/* As bundle_load. Fails if no shard can be read. */
bool v1_load(struct model *model, const struct checkpoint_files *files, struct error *error);
