/* Floats in the digits and the padding that NumPy gives them. */
#pragma once

#include "base/buffer.h"
#include "tensor/dtype.h"

/* What the floats of one array share, so that their points line up. */
struct float_style {
    const struct dtype *dtype; /* float16, float32 or float64 */
    bool has_plus;             /* for imaginary parts */
    bool has_exponent;
    int whole_width; /* with the sign */
    int decimals;
    int exponent_digits;
};

/* For every `stride`th of the values. */
struct float_style float_style_of(const struct dtype *dtype, bool has_plus, const double *values,
                                  size_t count, size_t stride);

void print_float_in_array(struct buffer *out, double value, const struct float_style *style);

/* With all the digits that it takes. A whole number ends in `after_whole`. */
void print_float_alone(struct buffer *out, double value, const struct dtype *dtype,
                       const char *after_whole);
