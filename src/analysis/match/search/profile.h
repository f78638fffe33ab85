/* A fingerprint of all the elements of a weight, whatever their order. */
#pragma once

#include "analysis/match/weight.h"

struct profile {
    struct weight *weight;
    uint64_t hash; /* equal for equal values */
    /* Of the finite elements. Noise moves each of these by about its own size, and so they can be
     * added up into one distance. */
    double sum; /* over the square root of their number */
    double l2;
    double min;
    double max;
};

/* Fills in the rest from the weight. Any thread may call it. */
void profile_take(struct profile *profile);

double profile_distance(const struct profile *a, const struct profile *b);

/* Whether both hold the same values, in any order, as far as rounding allows. */
bool profiles_hold_same_values(const struct profile *a, const struct profile *b);
