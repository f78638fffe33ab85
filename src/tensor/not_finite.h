/* Looks for NaN and Inf at the speed of reading. */
#pragma once

#include "tensor/tensor.h"

struct not_finite {
    uint64_t nan;
    uint64_t inf;
};

/* For floats and complex numbers. What it reads counts towards the tensor's checksum, so verifying
 * the tensor afterwards reads nothing again. Adds up to tensor_cost to `*progress`. */
bool count_not_finite(const struct tensor *tensor, atomic_uint_least64_t *progress,
                      struct not_finite *counts, struct error *error);
