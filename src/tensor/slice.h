/* A part of a tensor, chosen as NumPy's basic slices choose it. */
#pragma once

#include "tensor/tensor.h"

/* Elements of a tensor that lie evenly apart, as one axis of a slice. */
struct slice_axis {
    int64_t length;
    int64_t stride; /* in elements of the whole; may be negative */
};

/* The result is in no set's list, and reads only what it needs of the whole. All its elements must
 * lie within that. It has the stored elements of a quantized tensor, without their scales. */
const struct tensor *tensor_slice(const struct tensor *whole, uint64_t first,
                                  const struct slice_axis *axes, int rank, struct arena *arena,
                                  struct error *error);
