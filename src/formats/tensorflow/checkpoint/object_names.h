/* The names and roles of a checkpoint's tensors. */
#pragma once

#include "model/model.h"

/* As a format's `label`. Reads the checkpoint's object graph, if it has one. */
bool label_checkpoint(const struct model *model, const struct tensor_set *set,
                      struct tensor_label *labels, struct arena *arena, struct error *error);
