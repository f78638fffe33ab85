/* What a tensor is for, where a file says no more than its name. */
#pragma once

#include "model/format.h"

/* A format's `label`. */
bool label_by_key(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error);
