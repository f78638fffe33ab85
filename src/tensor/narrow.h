/* Rounds doubles to the nearest value of a float type, and ties to the even one. */
#pragma once

#include "tensor/dtype.h"

/* Not the types that are narrower than a byte, nor one that is all exponent. */
bool can_narrow_to(const struct dtype *dtype);

/* The largest magnitude that rounds to zero. */
double narrow_flush_limit(const struct dtype *dtype);

/* Returns `count`, or else the position of the first value that the type cannot hold: a finite one
 * that would round to infinity, or an infinity if the type has none. `out` need not be aligned. */
size_t narrow_doubles(const struct dtype *dtype, const double *values, size_t count, void *out);
