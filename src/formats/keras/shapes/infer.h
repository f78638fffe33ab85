/* The output shapes that follow from a model's inputs and the settings of its built-in layers. */
#pragma once

#include "formats/keras/config.h"

/* Adds to the rows those shapes that they lack and that are certain. A layer that is called several
 * times gets what its calls have in common. */
bool infer_shapes(const struct keras_config *config, struct layer *rows, struct arena *arena,
                  struct error *error);
