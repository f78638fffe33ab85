/* Tells whether the kernel of a convolution was transposed sensibly. */
#pragma once

#include "analysis/match/naming.h"

/* `order` has those of the four axes that are longer than 1, in their new order. Returns what is
 * wrong with it, or NULL. */
const char *convolution_doubt(const int64_t dims[4], const int *order, int count, bool is_reshaped);

/* The same for a kernel of five axes, whose job says which three are its window. */
const char *volume_doubt(enum job job, const int *order, int count);
