/* Weights that a graph keeps apart from the model's tensors, as ONNX does in the branches of an If.
 * They have no labels, but every copy and every comparison has to take them in. */
#pragma once

#include "model/model.h"
#include "model/names/tensor_paths.h"

/* All the constants that they are among; an empty set for most models. */
const struct tensor_set *inner_constants(const struct model *model, struct error *error);

/* Under their paths from the top of the tree, and without `position`. */
const struct tensor_paths *inner_weights(const struct model *model, struct error *error);

/* The inner constants that are scales or zero points of weights, listed as inner_weights are. */
const struct tensor_paths *inner_parameters(const struct model *model, struct error *error);

static inline bool is_inner_weight(const struct model *model, const struct tensor *tensor)
{
    return model->tensors_include_operands && tensor->set != &model->tensors;
}
