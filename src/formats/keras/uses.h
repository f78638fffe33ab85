/* What the weights of Keras's built-in layers are for. */
#pragma once

#include "formats/keras/config.h"

/* Sets the op, kind and axes of one of the layer's weights, as far as its class tells them. */
void tell_use(const struct keras_layer *layer, struct layer_weight *weight);

/* The activation that the layer ends in, or that it is; empty if there is none. */
struct span activation_of(const struct keras_layer *layer);

/* Whether it does nothing but apply an activation. */
bool is_activation_layer(const struct keras_layer *layer);
