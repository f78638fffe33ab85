/* What one major version of Keras writes into a config, and the other's readers refuse. */
#pragma once

#include "model/json.h"

/* The class of the first layer, at any depth, that Keras 3 cannot build from what Keras 2 wrote.
 * Empty if there is none. */
struct span keras3_first_refused(json_t *config);

/* The same for the loss in a training config. */
struct span keras3_refused_loss(json_t *training);

/* Whether an input is described as only Keras 3 does it. */
bool has_keras3_inputs(json_t *config);
