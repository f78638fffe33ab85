/* The layers of a SavedModel that Keras 2 wrote. */
#pragma once

#include "model/layers.h"

const struct layers *saved_model_layers(const struct model *model, struct arena *arena,
                                        struct error *error);
