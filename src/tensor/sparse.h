/* Tensors that leave out their zeros, read as if they did not.
 *
 * The elements form a tree. Each level of it picks an index along one axis, or within a block. A
 * dense level has every index, and a compressed one lists those that it has, as CSR does. The
 * leaves, in order, are the values. */
#pragma once

#include "tensor/tensor_list.h"

/* These are inner tensors of integers. */
struct sparse_level {
    uint64_t extent;               /* every index is below this, and it is not 0 */
    uint64_t stride;               /* in elements of the tensor, from one index to the next */
    const struct tensor *indexes;  /* NULL in a dense level */
    const struct tensor *segments; /* where each parent's indexes start; NULL if there is one */
    bool has_coordinates;          /* each index is spelled out, as a number for each axis */
};

/* Together the levels must reach each element once; they are copied. `values` is an inner tensor.
 * The tensor gets the fault of any inner one. The indexes are checked on first use. */
bool store_sparsely(struct tensor_list *list, struct tensor *tensor, const struct tensor *values,
                    const struct sparse_level *levels, size_t level_count, struct error *error);
