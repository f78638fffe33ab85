/* What a tensor of real numbers holds, in a few figures. */
#pragma once

#include "tensor/tensor.h"

struct statistics {
    uint64_t nan;
    uint64_t inf;
    uint64_t zeros;
    uint64_t finite; /* the rest is over these, and means nothing if there are none */
    double min;
    double max;
    double mean;
    double std; /* of the population, as numpy.std */
    double l2;
};

/* Reads the tensor on first use; a small one among very many, on each use. */
bool tensor_statistics(const struct tensor *tensor, struct statistics *statistics,
                       struct error *error);
