/* Reads a slice as Python spells it: "[0, -3:, ::2]", with "..." and None, or several in a row. */
#pragma once

#include "tensor/tensor.h"

/* As tensor_slice. If the text does not fit the tensor, the error says what would. */
const struct tensor *tensor_subscript(const struct tensor *whole, struct span text,
                                      struct arena *arena, struct error *error);
