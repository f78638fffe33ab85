/* A model that is not whole may lack anything, so it equals no other. */
#pragma once

#include "model/model.h"

/* Fails unless all of its tensors could be listed and every shard is there in full. Reads no data.
 */
bool model_require_whole(const struct model *model, struct error *error);
