#include "model/needs.h"

const struct needs *signature_needs(const struct meta_graph *graph,
                                    const struct signature *signature, struct error *error)
{
    static const struct needs unknown = {0};
    if (!graph->reader->needs)
        return &unknown;
    const struct needs *needs = graph->reader->needs(graph, signature, error);
    return needs || !error_is_permanent(error) ? needs : &unknown;
}

bool may_have_features(const struct signature *signature)
{
    for (size_t i = 0; i < signature->sides[SIDE_INPUTS].count; i++) {
        uint32_t dtype = signature->sides[SIDE_INPUTS].tensors[i].dtype;
        if (dtype == DTYPE_STRING || dtype == DTYPE_INVALID)
            return true;
    }
    return false;
}

const char *feature_kind_name(enum feature_kind kind)
{
    return (const char *[]){"fixed", "varlen", "ragged"}[kind];
}

uint64_t feature_length(const struct feature *feature)
{
    uint64_t length = 1;
    for (int axis = 0; axis < feature->shape.rank; axis++)
        if (feature->shape.dims[axis] >= 0 &&
            !multiply_fits(length, (uint64_t)feature->shape.dims[axis], &length))
            return UINT64_MAX;
    return length;
}

const struct signature_tensor *signature_tensor(const struct signature *signature, enum side side,
                                                struct span key)
{
    return span_search(key, signature->sides[side].tensors, signature->sides[side].count,
                       sizeof(struct signature_tensor));
}
