/* What a tensor with the role of a copy has in common with its original. */
#pragma once

#include "model/format.h"
#include "tensor/tensor.h"

struct likeness {
    struct span name;
    uint32_t crc; /* 0 unless the index has it */
    const struct tensor *tensor;
};

/* Reads no values. The labels are those of the tensor's set. */
struct likeness likeness_of(const struct tensor *tensor, const struct tensor_label *labels);

int likeness_order(const void *a, const void *b);
