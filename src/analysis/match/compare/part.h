/* What is looked for, or found: a weight or a slice of one, perhaps scaled channel by channel. */
#pragma once

#include "analysis/match/weight.h"

/* Element n of a weight belongs to channel n / stride % count. */
struct channels {
    uint64_t stride;
    uint64_t count;
};

/* Multiplies each channel by constant * gamma / sqrt(variance + epsilon). Its weights are held. */
struct scaling {
    struct channels channels;
    struct weight *gamma;    /* or NULL */
    struct weight *variance; /* or NULL */
    double epsilon;
    double constant;
    double variance_error; /* relative, if the converter had to work the variance out */
};

struct part {
    struct weight *weight;
    uint64_t elements;
    uint64_t offset; /* of its first element in the weight */
    uint64_t length; /* on `axis`; 0 if it has all of the weight */
    int axis;
    bool is_in_block;                  /* it has only one index on the weight's first axis */
    const struct scaling *scalings[4]; /* NULL after the last */
};

/* The axes of a part that are longer than 1. */
struct grid {
    int rank;
    uint64_t dims[MOST_AXES + 1]; /* with room to take one of them apart */
    uint64_t strides[MOST_AXES + 1];
    int axes[MOST_AXES + 1]; /* their numbers in the tensor */
};

static inline struct part whole_part(struct weight *weight)
{
    return (struct part){.weight = weight, .elements = weight->elements};
}

static inline uint64_t channel_of(struct channels channels, uint64_t element)
{
    return element / channels.stride % channels.count;
}

/* Whether its elements are compared as they are stored. */
static inline bool part_is_plain(const struct part *part)
{
    return weight_is_plain(part->weight) && !part->scalings[0];
}

static inline bool are_stored_alike(const struct part *a, const struct part *b)
{
    return part_is_plain(a) && part_is_plain(b) &&
           a->weight->tensor->dtype == b->weight->tensor->dtype;
}

double scaling_factor(const struct scaling *scaling, uint64_t channel);

/* The relative error of one step of arithmetic on that weight, which may be NULL. */
double arithmetic_error(const struct weight *weight);

/* The relative error of working out a factor and multiplying by it. */
double scaling_error(const struct scaling *scaling);

struct grid part_grid(const struct part *part);

/* The elements are numbered as in the weight. */
struct real part_at(const struct part *part, uint64_t element);
bool part_read(const struct part *part, uint64_t first, size_t count, struct real *out);

void part_corners(const struct part *part, struct real *first, struct real *last);

/* A part that is the same at both ends may well be the same throughout, and fit any layout. */
bool part_varies(const struct part *part);

/* How rounding may set the elements of two parts apart. */
enum leeway {
    LEEWAY_NONE,      /* they are of one type, in which no converter computes */
    LEEWAY_UNDERFLOW, /* the same, but llama.cpp's tools mostly go through float16 on the way */
    LEEWAY_LARGER,    /* both are quantized, so one step of the coarser covers both */
    LEEWAY_BOTH,
};

enum leeway leeway_between(const struct part *a, const struct part *b);

static inline double leeway_for(enum leeway leeway, double a_bound, double b_bound)
{
    if (leeway == LEEWAY_NONE)
        return 0;
    if (leeway == LEEWAY_UNDERFLOW)
        return 0x1p-25; /* half of the smallest float16 */
    return leeway == LEEWAY_LARGER ? MAX(a_bound, b_bound) : a_bound + b_bound;
}

static inline bool reals_agree(const struct workspace *work, enum leeway leeway, struct real a,
                               struct real b)
{
    return distance_within(distance_between(a.value, b.value),
                           leeway_for(leeway, a.bound, b.bound) + tolerance_at(work, b.value));
}
