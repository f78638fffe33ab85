/* The product of two thin matrices, worked out for any range of it. */
#pragma once

#include "derived/computed.h"

/* A matrix with `rank` numbers for each row of the product, or for each column. */
struct factor {
    const struct tensor *tensor;
    uint64_t length;     /* how many rows or columns that is */
    bool has_rank_first; /* it is stored as [rank, length], and not as [length, rank] */
};

struct product {
    struct factor rows;
    struct factor columns;
    uint64_t rank;
    float scale;
};

/* Has to be called for each product, before its memory is freed. */
void product_forget(void *product);

/* Multiplies and sums in float32, in the order of the rank, and then scales. */
bool product_read(const struct product *product, struct stretch stretch, float *out);
