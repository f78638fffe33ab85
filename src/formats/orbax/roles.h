/* Tells the state of Optax's optimizers from the weights. */
#pragma once

#include "model/model.h"

/* A format's `label`. */
bool orbax_label(const struct model *model, const struct tensor_set *set,
                 struct tensor_label *labels, struct arena *arena, struct error *error);
