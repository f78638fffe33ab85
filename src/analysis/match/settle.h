/* Turns confirmed pairings into findings, and gives those to the weights. */
#pragma once

#include "analysis/match/compare/layout.h"

/* The finding for one weight, from the pairings of all its parts. `like` has the type in which it
 * was stored, since the parts may be computed. */
struct finding finding_of(const struct pairing *pairings, size_t count, const struct weight *like);

/* Gives the weight its finding. The partners may include NULL and repeats. */
void settle(struct weight *weight, struct finding finding, struct weight *const *partners,
            size_t count);

/* For a weight of the model that is searched: notes what it is made of, unless that is known. */
void claim(struct weight *weight, struct finding finding, struct weight *const *sources,
           size_t count);

/* Settles the weight whose parts these pairings are, and claims the weights in which they lie. */
void settle_pairings(struct finding finding, const struct pairing *pairings, size_t count);

static inline void settle_pairing(const struct pairing *pairing)
{
    settle_pairings(finding_of(pairing, 1, pairing->a.weight), pairing, 1);
}
