/* Compares parts of which one at least is of a block type.
 *
 * Such a quantizer searches for its scales and clips what lies beyond them, so no step bounds the
 * error of an element. The error of the whole, and of each run of elements, is bounded instead by
 * what is usual for the type. */
#pragma once

#include "analysis/match/compare/layout.h"

static inline bool pairing_has_blocks(const struct pairing *pairing)
{
    return weight_has_blocks(pairing->a.weight) || weight_has_blocks(pairing->b.weight);
}

/* For values that are in the same order. All of a run differs if its error is far too large. False
 * if any element is not finite. */
bool compare_runs(const struct pairing *pairing, const double *a, const double *b,
                  const double *b_bounds, size_t count, struct deviation *sum);

/* Once all runs are added up: makes every element differ if the error is not a usual one. */
void judge_whole_error(struct pairing *pairing);
