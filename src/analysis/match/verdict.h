/* What became of one weight. */
#pragma once

#include "base/span.h"
#include "tensor/dtype.h"

/* From best to worst. */
enum verdict {
    VERDICT_EXACT,
    VERDICT_ROUNDED,
    VERDICT_FOLDED,
    VERDICT_SUSPECT,
    VERDICT_MISPLACED,
    VERDICT_DIFFERS,
    VERDICT_UNKNOWN, /* it, or what may be its counterpart, cannot be decoded */
    VERDICT_MISSING,
    VERDICT_COUNT
};

enum placement {
    PLACEMENT_UNCHECKED,
    PLACEMENT_CONFIRMED,
    PLACEMENT_WRONG,
};

enum how {
    HOW_TRANSPOSED = 1 << 0,
    HOW_RESHAPED = 1 << 1,
    HOW_CAST = 1 << 2,
    HOW_QUANTIZED = 1 << 3,
    HOW_SPLIT = 1 << 4,
    HOW_JOINED = 1 << 5,
    HOW_CUT = 1 << 6,
};
#define HOW_COUNT 7

/* The outcome of comparing every element. */
struct deviation {
    uint64_t compared;
    uint64_t differing; /* by more than rounding and the tolerance allow */
    double largest;     /* difference, of the differing if there are any; infinite against NaN */
    uint64_t at;        /* the first differing element of the weight with the largest difference */
    uint64_t measured;  /* elements that are in the two sums */
    double squared_error;
    double squared_size;
    double squared_usual; /* for block types: the error to expect, and what is tolerated besides */
    double squared_tolerance;
    uint64_t groups; /* that were looked at for compare/rising.h */
    uint64_t inverted_groups;
    bool needs_tolerance;
    bool is_unusual; /* its error is, as a whole, so that all its elements count as differing */
};

/* How far a weight is from its counterpart as a whole. */
struct loss {
    bool is_measured;
    double relative; /* |b - a| / |a| */
    bool is_coarse;  /* it is within rounding, but that is so coarse that it may matter */
};

struct finding {
    enum verdict verdict;
    unsigned how;
    const int *axes;       /* as numpy.transpose takes them; NULL if none turn A's into B's */
    uint32_t coarser_type; /* if it was cast or quantized */
    struct deviation deviation;
    const char *fold;   /* "with norm" or "into stem/kernel"; or NULL */
    const char *reason; /* or NULL */
    struct loss loss;
    enum placement placement;
    const char *question; /* what the files leave open, if it passes and is unchecked */
};

static inline bool finding_has_blocks(const struct finding *finding)
{
    return dtype_of(finding->coarser_type)->block.elements;
}

static inline bool verdict_passes(enum verdict verdict)
{
    return verdict <= VERDICT_FOLDED;
}

static inline const char *verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {"exact",     "rounded", "folded",  "suspect",
                                                     "misplaced", "differs", "unknown", "missing"};
    return names[verdict];
}

static inline const char *placement_name(enum placement placement)
{
    return (const char *[]){"unchecked", "confirmed", "wrong"}[placement];
}

static inline const char *how_name(unsigned bit)
{
    static const char *const names[HOW_COUNT] = {"transposed", "reshaped", "cast", "quantized",
                                                 "split",      "joined",   "cut"};
    return names[bit];
}

static inline bool deviation_is_worse(const struct deviation *a, const struct deviation *b)
{
    if ((a->differing > 0) != (b->differing > 0))
        return a->differing > 0;
    return a->largest > b->largest || (a->largest == b->largest && a->at < b->at);
}

/* Adds the deviation of another part of the same weight to the sum. */
static inline void deviation_add(struct deviation *sum, struct deviation part)
{
    if (deviation_is_worse(&part, sum)) {
        sum->largest = part.largest;
        sum->at = part.at;
    }
    sum->compared += part.compared;
    sum->differing += part.differing;
    sum->measured += part.measured;
    sum->squared_error += part.squared_error;
    sum->squared_size += part.squared_size;
    sum->squared_usual += part.squared_usual;
    sum->squared_tolerance += part.squared_tolerance;
    sum->groups += part.groups;
    sum->inverted_groups += part.inverted_groups;
    sum->needs_tolerance |= part.needs_tolerance;
    sum->is_unusual |= part.is_unusual;
}
