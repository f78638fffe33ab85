/* Nothing in the later parts of a split says which model they are of. Their types are the only sign
 * that they come from another quantization. */
#pragma once

#include "model/problems.h"
#include "tensor/tensor.h"

/* The types of the matrices in some parts. Starts zeroed. */
struct mixture {
    bool is_used[DTYPE_COUNT];
    double in_layers[DTYPE_COUNT]; /* elements */
    size_t layer_matrices;
};

/* Adds the tensors of the next part to those of the `earlier` ones, and warns if neither has any
 * matrix of the other's main type. */
void mixture_add_part(struct mixture *earlier, const char *path, const struct tensor *tensors,
                      size_t count, struct problems *problems);

/* The dtype that has the most elements. */
uint32_t most_used(const double elements[DTYPE_COUNT]);
