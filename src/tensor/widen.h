/* Exact conversions of stored elements to types that other programs, and this one, can work with.
 */
#pragma once

#include "tensor/dtype.h"

/* Whether NumPy lacks the type, so that .npy files hold a wider one. */
bool npy_is_widened(const struct dtype *dtype);

/* The size of a fixed-size element in an .npy file. */
size_t npy_element_size(const struct dtype *dtype);

/* For types where npy_is_widened. No pointer here needs to be aligned. */
void widen_to_npy(const struct dtype *dtype, const void *stored, size_t count, void *out);

/* For real numbers and bools, and for the parts of complex numbers, of which `count` is the number.
 * Exact except for 64-bit integers. */
void widen_to_doubles(const struct dtype *dtype, const void *stored, size_t count, double *out);

/* One integer or bool. */
__int128 widen_integer(const struct dtype *dtype, const void *stored);
