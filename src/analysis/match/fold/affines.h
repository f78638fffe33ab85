/* Goes through whatever may have been folded into a kernel. */
#pragma once

#include "analysis/match/fold/fold.h"

/* Which normalizations to try. */
enum norm_supply {
    NORMS_OPEN,      /* those that have not been found in the other model */
    NORMS_ANY,       /* also those that serve a second time, and the model's constants */
    NORMS_RARE,      /* the open ones that record no epsilon, with any but the usual */
    NORMS_AS_PORTED, /* the open ones, also where the model has another epsilon or wiring */
};

struct affine_walk {
    struct folding *folding;
    struct fold *fold;
    enum norm_supply supply;
    unsigned places;                         /* AT each that is to be filled */
    bool (*visit)(struct affine_walk *walk); /* returns true to end the walk */
    bool is_first_epsilon;
    void *context;
};

/* Puts each choice for the places into the fold and visits it. Returns whether a visit ended it. */
bool affines_walk(struct affine_walk *walk);

/* The part of that for one norm, in a place whose channels are set. */
bool affines_walk_epsilons(struct affine_walk *walk, enum place place, struct vector_group *group,
                           struct norm norm);

bool norm_is_open(struct norm norm);
