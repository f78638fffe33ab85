/* Turns confirmed pairings into findings, and gives those to the weights. */
#pragma once

#include "analysis/match/compare/layout.h"

/* For the pairings of all parts of one weight. If those are computed, `like` gives their type. */
struct finding finding_of(const struct pairing *pairings, size_t count, const struct weight *like);

/* The partners may include NULL and repeats. */
void settle(struct weight *weight, struct finding finding, struct weight *const *partners,
            size_t count);

/* For a weight of the model that is searched: notes what it is made of, unless that is known. */
void claim(struct weight *weight, struct finding finding, struct weight *const *sources,
           size_t count);

/* All of the above, for a weight whose parts are in the other model as they are. */
void settle_pairings(struct finding finding, const struct pairing *pairings, size_t count);

static inline void settle_pairing(const struct pairing *pairing)
{
    settle_pairings(finding_of(pairing, 1, pairing->a.weight), pairing, 1);
}
