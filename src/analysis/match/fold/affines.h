/* Goes through whatever may have been folded into a kernel. */
#pragma once

#include "analysis/match/fold/fold.h"

/* Which normalizations to try. */
enum norm_supply {
    NORMS_OPEN,      /* norms that have not been found in the other model */
    NORMS_ANY,       /* open norms, norms that serve a second time, and constants */
    NORMS_RARE,      /* open ones that record no epsilon, with each of the rare epsilons */
    NORMS_AS_PORTED, /* open norms, even where the model has another epsilon or wiring */
};

struct affine_walk {
    struct folding *folding;
    struct fold *fold;
    enum norm_supply supply;
    unsigned places;                         /* AT each that is to be filled */
    bool (*visit)(struct affine_walk *walk); /* returns true to end the walk */
    bool is_first_epsilon;                   /* no other has been visited with this norm */
    void *context;
};

/* Puts each choice for the places into the fold and visits it. Returns whether a visit ended it. */
bool affines_walk(struct affine_walk *walk);

/* Visits each open normalization as if it followed a kernel of ones, which turns that kernel into
 * its factor. Calls `finish`, unless that is NULL, after the visits of each. */
void affines_walk_lone_norms(struct affine_walk walk, void (*finish)(struct affine_walk *walk));
