/* Quick looks at a few elements of a pairing. They choose what to confirm, and never pass it. */
#pragma once

#include "analysis/match/compare/layout.h"

/* The i-th of `count` samples among `total` elements. If those are no more, each comes up. */
uint64_t spread_sample(uint64_t i, uint64_t count, uint64_t total);

/* The sum of the distances between some elements; infinite if one pair of them differs. */
double pairing_probe(const struct pairing *pairing);

/* Gives the pairing the layout with the greatest likeness, and returns that likeness. It is 0
 * unless B's part is clearly A's with other values: up to 1 for how well they correlate, and up to
 * 1 more for the share of elements that agree. */
double pairing_liken(struct pairing *pairing, struct channel_counts flattened);
