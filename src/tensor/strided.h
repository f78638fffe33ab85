/* A view on an array of elements, as PyTorch has them and as NumPy's Fortran order is one: it may
 * start anywhere, take its axes in any order, skip elements and repeat them. */
#pragma once

#include "tensor/tensor_list.h"

struct strided {
    struct region array;
    uint64_t first;         /* the element of the array that the view starts at */
    const int64_t *strides; /* for each axis, in elements, and not negative */
    bool big_endian;
};

/* As store_plainly. A view that leaves the array gets a fault. */
bool store_strided(struct tensor_list *list, struct tensor *tensor, struct strided view,
                   struct error *error);

/* The strides of an array without gaps, in row-major order or else in Fortran's. */
void dense_strides(struct shape shape, bool is_fortran, int64_t *strides);
