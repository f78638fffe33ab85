/* What a weight's name says of its job. Names never pair weights. They keep a fold from taking a
 * mean for a bias, or half of one layer and half of another, and they spare it most of its search.
 */
#pragma once

#include "analysis/match/weight.h"

enum job {
    JOB_UNKNOWN,
    JOB_KERNEL, /* with its outputs on the last axis, as in Keras */
    JOB_WEIGHT, /* with them on the first, as in PyTorch; or a gamma, if it is a vector */
    JOB_GAMMA,
    JOB_BETA,
    JOB_BIAS, /* or a beta */
    JOB_MEAN,
    JOB_VARIANCE,
    JOB_LENGTH, /* the g of a weight normalization */
};

struct naming {
    struct span scope; /* what the weights of its layer share; or all of the name */
    enum job job;
};

struct naming naming_of(struct span path);

/* Whether it holds one of these, in either case. The list ends in NULL. */
bool name_mentions(struct span path, const char *const *words);

/* Whether a word of it starts so, in either case: "up" starts one of "netUp2", and none of "group".
 */
bool name_has_word_starting(struct span path, const char *start);

/* Whether its layer is recorded as an ordinary convolution, and not as a transposed one. */
bool is_known_convolution(const struct weight *kernel);
