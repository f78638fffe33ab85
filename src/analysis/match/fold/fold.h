/* A layer with the normalizations that may have been merged into it.
 *
 * A normalization is y = x * s + t, with s = gamma / sqrt(variance + epsilon), t = beta - mean * s.
 * One before the layer scales the kernel's inputs and adds kernel . t to the bias. One after it
 * scales the outputs, and turns the bias into bias * s + t. Every number comes from the model: the
 * search picks which vectors take part, and fits nothing. */
#pragma once

#include "analysis/match/fold/vectors.h"

/* In the order of the data. The outer two are for a second normalization in a row. */
enum place {
    EARLIER,
    BEFORE,
    AFTER,
    LATER,
    PLACES
};

#define AT(place) (1U << (place))
#define BOTH_SIDES (AT(BEFORE) | AT(AFTER))

/* A normalization or a constant rescaling, in one place of a fold. */
struct affine {
    bool is_present;
    struct scaling scaling;
    int axis; /* of the kernel, without those of length 1; or -1 if its channels are no one axis */
    struct vector_group *group;
    struct norm norm; /* both NULL for a constant of the model, such as a Rescaling's */
    const struct vector *mean;
    const struct vector *beta;
    double offset; /* of a constant */
};

struct fold {
    struct weight *kernel; /* computed, and all ones, for a normalization that stands alone */
    const struct vector *bias;
    struct affine affines[PLACES];
    struct channels outputs;
    struct weight *last_kernel; /* of the chain along which its bias moves on; or NULL */
    struct counterpart kernel_found;
    /* Only `b` and the deviation are set. The weight of `b` is NULL if B has no such bias. */
    struct pairing bias_found;
};

/* A search for the folds of one model in the other. */
struct folding {
    struct workspace *work;
    struct model_side *from;
    struct model_side *to;
    struct vector_groups groups;
    double rare_epsilon; /* an unusual epsilon with which some fold was confirmed; or 0 */
};

struct folding folding_begin(struct model_side *from, struct model_side *to);

/* Whether the weight has the shape of a kernel, and `to` has something of its size. */
bool may_be_kernel(const struct weight *weight, const struct model_side *to);

#define MOST_CHANNEL_CHOICES (MOST_AXES + 2)

/* Fills in what may be the kernel's channels: each axis, then the last two as one, then the whole
 * kernel as one channel. Returns their number. */
size_t channel_choices(const struct weight *kernel, struct channels *choices);

/* Whether the model's wiring lets that normalization be merged into the kernel from that side. */
bool may_merge(const struct folding *folding, const struct weight *kernel, enum place place,
               struct norm norm);

static inline struct part folded_kernel(const struct fold *fold)
{
    struct part part = whole_part(fold->kernel);
    for (int place = 0, count = 0; place < PLACES; place++)
        if (fold->affines[place].is_present)
            part.scalings[count++] = &fold->affines[place].scaling;
    return part;
}
