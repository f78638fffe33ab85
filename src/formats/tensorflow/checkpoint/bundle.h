/* Opens a V2 checkpoint: reads its index and opens its shards, but reads no data. */
#pragma once

#include "formats/tensorflow/checkpoint/checkpoint_files.h"
#include "model/model.h"

/* Fills in the model's tensors. Fails if the index cannot be read; what is wrong with shards goes
 * to the model's problems. */
bool bundle_load(struct model *model, const struct source *index,
                 const struct checkpoint_files *files, struct error *error);
