/* What Keras's built-in layers do, and what their weights are for. */
#pragma once

#include "formats/keras/config.h"

enum layer_op op_of_class(const struct keras_layer *layer);

/* The layer within any wrappers, unless the two directions of one differ in class. */
const struct keras_layer *unwrapped(const struct keras_layer *layer);

/* Of an activation, which may be given by its name, as a function or as a layer. Takes NULL. */
struct span function_name(json_t *function);

/* Sets the op, kind and axes of one of the layer's weights, as far as its class tells them. */
void tell_use(const struct keras_layer *layer, struct layer_weight *weight);

/* Sets what the layer's class and settings say that it does, from `op` to `constants`. */
bool tell_behaviour(const struct keras_layer *layer, struct layer *row, struct arena *arena,
                    struct error *error);
