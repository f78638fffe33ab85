/* From the name of a variable to LAYER/WEIGHT. What Keras puts before the layer's name varies:
 * "dense/kernel:0", "sequential/dense/kernel", "dense_2/kernel:0" in a second copy of the model,
 * and "dense_W" in Keras 1. */
#pragma once

#include "formats/keras/config.h"

/* Variables that were saved together. Each label holds its variable's name. */
struct variable_group {
    const struct keras_config *config; /* or NULL */
    struct span owner;                 /* the layer or nested model; empty for the model itself */
    const struct tensor *tensors;
    struct tensor_label *labels;
    size_t count;
};

bool label_variable_group(const struct variable_group *group, struct arena *arena,
                          struct error *error);

/* LAYER/WEIGHT, for a variable that is known to be that layer's. */
struct span name_in_layer(const struct keras_layer *layer, struct span variable,
                          struct arena *arena, struct error *error);
