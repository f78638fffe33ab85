/* A tensor as the search sees it: real numbers, each with how far rounding may have moved it. */
#pragma once

#include "analysis/match/hints.h"

#define MOST_AXES 6 /* that are longer than 1; any further ones are taken as one with the last */

#define FLOAT32_ROUNDING 0x1p-22
#define MASKED (-9e3) /* an attention adds this, or less, to the scores that it leaves out */

struct real {
    double value;
    double bound;
};

/* Rounding moves a number by up to `relative` times the power of two below it. */
struct rounding {
    double relative;
    double smallest; /* power of two, below which the steps get no finer */
};

enum matrix_fate {
    MATRIX_NONE, /* it is no matrix, or tells nothing of how matrices were laid out */
    MATRIX_TRANSPOSED,
    MATRIX_KEPT,
    MATRIX_SQUARE_TRANSPOSED,
    MATRIX_SQUARE_KEPT,
    MATRIX_FATES
};

struct weight {
    struct workspace *work;
    const struct tensor *tensor; /* NULL if it is computed from other weights */
    struct span path;
    bool is_weight; /* and not a mere constant, which nobody misses */
    bool is_in_b;
    bool is_opaque;          /* smfs cannot tell what numbers it stands for, or in what order */
    struct weight *namesake; /* in the other model; or NULL */
    struct weight *home;     /* of B: where standard names say that it belongs; or NULL */
    uint64_t home_block;     /* if that is a stack */
    struct weight **experts; /* of a stack of A: any that B names for each block; or NULL */
    struct weight_hints hints;

    uint64_t elements; /* a complex number counts as two, on an axis of their own */
    int rank;          /* without the axes of length 1 */
    uint64_t dims[MOST_AXES];
    int axes[MOST_AXES]; /* their numbers in the tensor */

    /* The corners, which no transposition or reshaping moves. */
    struct real first;
    struct real last;
    /* Of a float32 vector that may be a difference of larger numbers, or of blocks; or 0. */
    double magnitude;
    const struct real *held;   /* all of it, if it is in memory */
    const struct fault *fault; /* once a read has shown it to be damaged */

    struct finding finding;
    struct weight **partners; /* in the other model */
    size_t partner_count;
    const struct piece *pieces; /* of a weight of A: where its elements lie in the partners */
    size_t piece_count;
    struct weight *carrier; /* of a vector that is folded: the weight in whose layer it ends up */
    uint64_t mark;
    bool has_double;        /* another weight of its model may be equal to it */
    bool layout_is_checked; /* against what its axes and its counterpart's mean */
    bool is_regrouped;      /* as its home needs; see search/regrouped.h */
    bool has_its_update;    /* of an adapter, as B has been seen to */
    bool was_near;          /* something had its corners, but was not confirmed */
    bool is_close;          /* something has all but a few of its elements */
    enum matrix_fate matrix;
};

/* Reads the tensor's corners, or all of a small one. */
void weight_init(struct weight *weight, struct workspace *work, const struct tensor *tensor,
                 struct span path, struct weight_hints hints);

/* A vector that is computed. It borrows the reals. */
struct weight weight_computed(struct workspace *work, const struct real *reals, uint64_t count);

/* Whether nothing has been found for the weight yet. */
static inline bool weight_is_open(const struct weight *weight)
{
    return weight->finding.verdict == VERDICT_MISSING && !weight->fault;
}

static inline bool weight_is_quantized(const struct weight *weight)
{
    return weight->tensor && weight->tensor->quantization;
}

static inline bool weight_has_blocks(const struct weight *weight)
{
    return weight->tensor && tensor_has_blocks(weight->tensor);
}

/* Whether its elements are the numbers that they stand for. */
static inline bool weight_is_plain(const struct weight *weight)
{
    return weight->tensor && !weight->tensor->quantization;
}

/* The relative error that the weight's type gives normally distributed values; 0 without blocks. */
double usual_error(const struct weight *weight);

/* The weight must have a tensor. */
size_t weight_element_size(const struct weight *weight);
struct rounding weight_rounding(const struct weight *weight);

/* What reading that many of its elements adds to the progress bar. */
static inline uint64_t weight_bytes(const struct weight *weight, uint64_t elements)
{
    return weight->tensor ? elements * weight_element_size(weight) : 0;
}

/* Any thread may read. Damage is left in the weight, and other failures in the workspace. */
bool weight_read(struct weight *weight, uint64_t first, size_t count, struct real *out);
bool weight_read_stored(struct weight *weight, uint64_t first, size_t count, void *out);

/* Leaves a permanent error in the weight as its damage, and any other in the workspace. False. */
bool weight_fail(struct weight *weight, struct error *error);

/* One element, unverified; NaN if it cannot be read. */
struct real weight_at(struct weight *weight, uint64_t element);

/* Reads the weight into memory, unless too much is held already. Returns whether it is held. */
bool weight_hold(struct weight *weight);

/* Holds a small weight for a scope, in which many single elements are read. */
struct brief_hold {
    struct weight *weight; /* NULL if it is too large, or held already */
    struct real reals[4096];
};

void brief_hold_begin(struct brief_hold *hold, struct weight *weight);
void brief_hold_end(struct brief_hold *hold);

/* Whether the weight can be held, and all its elements are equal. */
bool weight_is_constant(struct weight *weight);

/* A weight that is too large to hold is taken to. */
static inline bool weight_varies(struct weight *weight)
{
    return weight->elements == 1 || !weight_is_constant(weight);
}

/* Whether the weight is constant, with that value. */
bool weight_is_all(struct weight *weight, double value);

static inline double rounding_at(struct rounding rounding, double value)
{
    uint64_t bits;
    double power;
    memcpy(&bits, &value, sizeof bits);
    bits &= 0x7FFULL << 52;
    memcpy(&power, &bits, sizeof power);
    return MAX(power, rounding.smallest) * rounding.relative;
}

/* 0 between equal infinities and between NaNs, and infinite between those and anything else. */
static inline double distance_between(double a, double b)
{
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static inline bool distance_within(double distance, double bound)
{
    return distance == 0 || (distance <= bound && distance < INFINITY);
}
