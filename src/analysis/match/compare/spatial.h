/* Tells whether the kernel of a convolution was transposed sensibly. */
#pragma once

#include "analysis/match/hints.h"

/* `order` has those of the four axes that are longer than 1, in their new order. Returns what is
 * wrong with it, or NULL. */
const char *convolution_doubt(const struct weight_hints *hints, const int64_t dims[4],
                              const int *order, int count, bool is_reshaped);

/* Returns what is wrong with the new order of a kernel's five axes, or NULL. The hints say which
 * three are its window. */
const char *volume_doubt(const struct weight_hints *hints, const int *order, int count);
