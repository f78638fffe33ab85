/* How far a tensor has moved as a whole, from sums that are gathered a block at a time. */
#pragma once

#include "tensor/numbers.h"

/* Of a tensor before, a, and after, b. A quantized element counts as what it stands for. A long
 * double has the range for the square of any double. Starts zeroed. */
struct drift_sums {
    uint64_t finite; /* elements that are so in both; the next four are over these */
    long double a_squares;
    long double b_squares;
    long double distance_squares;
    long double products;
    long double mended_squares; /* of b, where only a is not finite */
    uint64_t mended;
    uint64_t nan; /* in b */
    uint64_t inf;
    uint64_t new_nan; /* in b, where a has something else */
    uint64_t new_inf;
};

/* The blocks hold as many numbers or bools each, or as many complex numbers. Fails only if
 * the scales of a quantization cannot be read. */
bool drift_add(struct drift_sums *sums, const struct number_block *a, const struct number_block *b,
               struct error *error);

void drift_merge(struct drift_sums *total, const struct drift_sums *part);

/* |b - a| / |a|. Infinite if a is all zeros and b is not; NaN if no element is finite in both. */
double drift_of(const struct drift_sums *sums);

/* Of the angle between a and b. NaN if either is all zeros. */
double cosine_of(const struct drift_sums *sums);

/* |b|, over all of its finite elements. */
double norm_after(const struct drift_sums *sums);
