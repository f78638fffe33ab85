/* What a graph can be called with, and what it returns. */
#pragma once

#include "tensor/tensor.h"

struct component_type {
    uint32_t dtype;
    struct shape shape;
};

struct signature_tensor {
    struct span key;
    struct span name; /* of the tensor in the graph; empty if it has components */
    uint32_t dtype;
    struct shape shape;
    bool has_components; /* it is sparse or composite */
    const struct span *components;
    const struct component_type *component_types; /* invalid and unknown for a sparse tensor's */
    size_t component_count;
    const struct quantization *quantization; /* or NULL */
    uint32_t number;   /* the format's own; by default, that of an argument or result of its body */
    uint32_t position; /* from 1, in a format whose callers may go by the order; else 0 */
    bool has_default;  /* a request may leave it out */
};

static inline size_t component_count(const struct signature_tensor *tensor)
{
    return tensor->has_components ? tensor->component_count : 1;
}

enum side {
    SIDE_INPUTS,
    SIDE_OUTPUTS
};

static inline const char *side_name(enum side side)
{
    return side == SIDE_INPUTS ? "input" : "output";
}

struct signature {
    struct span key;
    struct span method_name;
    struct {
        struct signature_tensor *tensors; /* by key */
        size_t count;
    } sides[2];
    uint32_t body;    /* as in a graph_node: where its tensors lie */
    bool is_internal; /* it is listed with the signatures, but only names an op */
};
