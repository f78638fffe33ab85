/* Tells weights from the rest. A checkpoint does not record this, so it goes by the keys and names
 * that TensorFlow and Keras give, and in doubt says weight. */
#pragma once

#include "model/format.h"
#include "tensor/tensor.h"

#define SLOT_MARKER "/.OPTIMIZER_SLOT/"
#define COPIES_FOLDER "_all_variables/"
#define OBJECT_GRAPH_KEY "_CHECKPOINTABLE_OBJECT_GRAPH"

/* The labels must have their names. */
bool assign_roles(const struct tensor_set *set, struct tensor_label *labels, struct error *error);
