/* Most block types round each value by itself, to the levels that its group shares. However those
 * were chosen, the larger of two values in a group never comes out the smaller. So a conversion of
 * slightly other values shows, even where they are far closer than the levels are to each other.
 * The types that round to a grid keep no such order, but most of them keep the signs. */
#pragma once

#include "analysis/match/compare/layout.h"

#define SMALLEST_GROUP 16 /* values that share their levels, in any type */

/* For a run of a pairing that has blocks: counts the groups in which that does not hold. */
void count_inversions(const struct pairing *pairing, const double *a, const double *b, size_t count,
                      struct deviation *run);

/* Why the counts show that B was not rounded from A; or NULL. */
const char *doubt_for_inversions(const struct deviation *deviation);

/* Whether only the size of its error speaks for a weight on a grid, although that is large. */
bool may_hide_fine_tune(const struct finding *finding);
