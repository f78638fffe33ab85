/* A model's vectors, grouped by length, as the makings of normalizations and biases. */
#pragma once

#include "analysis/match/side.h"

struct vector {
    struct span scope; /* first, for span_lower_bound */
    enum job job;
    struct weight *weight;
    bool is_constant;
    bool may_be_variance;
};

/* What scales the channels: gamma / sqrt(variance + epsilon). One of the two may be NULL. */
struct norm {
    const struct vector *variance;
    const struct vector *gamma;
};

struct vector_group {
    uint64_t length;        /* first, for bsearch */
    struct vector *vectors; /* by scope */
    size_t count;
    bool is_loaded;
    struct norm *norms; /* those that names vouch for come first */
    size_t norm_count;
    size_t next_norm; /* where to start, since layers tend to come in the same order */
};

struct vector_groups {
    struct workspace *work;
    struct vector_group *items; /* by length */
    size_t count;
    size_t norm_count;
};

void vector_groups_init(struct vector_groups *groups, const struct model_side *side);

/* The group of that length, with its vectors held and its norms listed; or NULL. */
struct vector_group *vector_group_of(struct vector_groups *groups, uint64_t length);

/* The vector with that job in that scope, or NULL. */
const struct vector *vector_named(const struct vector_group *group, struct span scope,
                                  enum job job);

/* The vector that stands for the norm, or NULL if it has none. */
static inline const struct vector *norm_anchor(struct norm norm)
{
    return norm.variance ? norm.variance : norm.gamma;
}

/* Whether the hints say what the norm's vectors are for. */
static inline bool norm_is_named(struct norm norm)
{
    return norm_anchor(norm)->job != JOB_UNKNOWN;
}

static inline bool has_named_variance(struct norm norm)
{
    return norm.variance && norm.variance->job == JOB_VARIANCE;
}

/* 0 if the norm has no variance, or its layer records no epsilon. */
static inline double recorded_epsilon(struct norm norm)
{
    return norm.variance ? norm.variance->weight->hints.epsilon : 0;
}

static inline struct weight *weight_of(const struct vector *vector)
{
    return vector ? vector->weight : NULL;
}
