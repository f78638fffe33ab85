/* A graph beside which no checkpoint was found. */
#pragma once

#include "formats/tensorflow/location.h"
#include "model/model.h"

/* Completes the model's tensors if the graph needs none, and otherwise reports why it has none. */
bool do_without_checkpoint(struct model *model, const struct tf_location *location,
                           struct error *error);
