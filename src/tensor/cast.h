/* A tensor seen as another float type. */
#pragma once

#include "tensor/tensor.h"

/* The result is in no set's list, and converts as it is read, rounding to nearest even. A quantized
 * tensor is dequantized, and an undecoded one refused. Reading fails if a value is too large for
 * the type, or all are too small, with a message that calls the tensor by `name`. */
const struct tensor *tensor_cast(const struct tensor *tensor, uint32_t dtype, struct span name,
                                 struct arena *arena, struct error *error);
