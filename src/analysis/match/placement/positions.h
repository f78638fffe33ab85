/* What an element of a weight is to its layer, whichever way the weight is stored. */
#pragma once

#include "analysis/match/weight.h"

/* How to read a weight. Without axes, nothing is known of it. */
struct reading {
    const struct weight *weight;
    struct axes axes;
    const char *gates;             /* whose outputs are to be told apart; or NULL */
    bool has_projections;          /* its outputs are to be taken as queries, keys and values */
    struct feature_maps flattened; /* that its inputs are, if the order of those is to count */
};

struct position {
    uint64_t in; /* as if the channels came last */
    uint64_t out;
    uint64_t window[3]; /* depth, height and width */
    bool is_recurrent_bias;
    char gate; /* or 0 */
    enum projection projection;
    enum direction direction;
};

/* It takes the gates and projections that the weight's hints show. */
struct reading reading_of(const struct weight *weight, struct axes axes);

struct position position_of(const struct reading *reading, uint64_t element);

/* One more than the largest `in`, `out` and `window`. */
struct position extent_of(const struct reading *reading);

/* Where a name such as "features.0.weight" shows no op, the number of axes decides. */
bool may_convolve(const struct weight *weight);

/* The extent of a weight by its own axes. It is all 0 for a vector, and if those are not known. */
struct position extent_of_kernel(const struct weight *weight);
