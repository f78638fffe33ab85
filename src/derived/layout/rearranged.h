/* A tensor whose elements are those of others, in another order. */
#pragma once

#include "derived/computed.h"
#include "model/conventions.h"
#include "tensor/slice.h"
#include "tensor/tensor_list.h"

/* Elements of a tensor, in the order in which they are wanted. Its strides are not negative. */
struct cutting {
    const struct tensor *tensor;
    uint64_t first;
    bool is_zeroed; /* only their signs are kept */
    int rank;
    struct slice_axis axes[MOST_NAMED_AXES + 1]; /* with room to take one of them apart */
};

static inline struct cutting whole_cutting(const struct tensor *tensor)
{
    return (struct cutting){
        .tensor = tensor, .rank = 1, .axes = {{.length = (int64_t)tensor->elements, .stride = 1}}};
}

/* Puts the cuttings end to end, as a computation for a tensor with all their elements. */
const struct computation *join_cuttings(struct tensor_list *list, const struct cutting *cuttings,
                                        size_t count, struct error *error);
