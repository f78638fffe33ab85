/* The real numbers that a tensor's elements stand for, whether or not it is quantized. */
#pragma once

#include "tensor/tensor.h"

/* Any range of a tensor of real numbers or bools, with its quantization undone. It is fastest for
 * some thousands of elements at a time. */
bool reals_read(const struct tensor *tensor, uint64_t first, size_t count, double *out,
                struct error *error);

/* The same from elements that have been read already, which start with that one. */
bool reals_from_stored(const struct tensor *tensor, const void *stored, uint64_t first,
                       size_t count, double *out, struct error *error);

/* For each element of a range, how much its real value changes if one is added to what is stored.
 * That is 1 in a tensor that is not quantized. */
bool reals_read_steps(const struct tensor *tensor, uint64_t first, size_t count, double *out,
                      struct error *error);

/* A range of a quantization's `count` scales or zero points, wherever it keeps them. */
bool quantization_scales(const struct quantization *quantization, uint64_t first, size_t count,
                         double *out, struct error *error);
bool quantization_zero_points(const struct quantization *quantization, uint64_t first, size_t count,
                              double *out, struct error *error);

/* Whether it has as many scales as a tensor of that shape needs. Give a tensor no other. */
bool quantization_fits(const struct quantization *quantization, struct shape shape);
