/* The figures behind summary.txt and summary.json. */
#pragma once

#include "model/all_problems.h"
#include "model/names/labels.h"

struct tally {
    uint32_t dtype;
    uint64_t tensors;
    uint64_t elements;
    uint64_t tied_elements; /* among those: of tensors that another one counts for */
};

struct summary {
    const struct problems *problems;
    size_t tensor_count;
    size_t partitioned_count;
    size_t quantized_count;
    size_t tied_count;
    struct {
        struct tally total;
        const struct tally *by_dtype;
        size_t dtype_count;
    } roles[ROLE_COUNT];
};

const struct summary *model_summary(const struct model *model, struct error *error);
