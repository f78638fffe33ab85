/* Which layers feed which, and the shapes on the way. */
#pragma once

#include "formats/keras/config.h"

/* Fills in the inputs and output shapes of the rows, of which there is one for each of the
 * config's. */
bool link_layers(const struct keras_config *config, struct layer *rows, struct arena *arena,
                 struct error *error);
