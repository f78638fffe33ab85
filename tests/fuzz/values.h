/* A small tensor's elements in memory: the plain answer that a command's verdict is held against.
 */
#pragma once

#include "tensor/tensor.h"

/* Starts zeroed, but for the first member. */
struct values {
    bool keeps_codes; /* a quantization is not undone */
    struct buffer bytes;
    struct buffer numbers; /* of double: what the elements stand for, two for a complex one */
    bool has_numbers;      /* strings and unknown types have only bytes */
};

void values_free(struct values *values);

/* False if the tensor is too large for that, or cannot be read. */
bool values_read(struct values *values, const struct tensor *tensor);

/* As the commands see it: a NaN equals any other, and so do the two zeros. */
bool values_equal(const struct values *a, const struct values *b);

/* For sort_items. NaN comes last. */
int number_order(const void *a, const void *b);
