/* What became of one weight. */
#pragma once

#include "base/span.h"

/* From best to worst. */
enum verdict {
    VERDICT_EXACT,
    VERDICT_ROUNDED,
    VERDICT_FOLDED,
    VERDICT_SUSPECT,
    VERDICT_DIFFERS,
    VERDICT_MISSING,
    VERDICT_COUNT
};

enum how {
    HOW_TRANSPOSED = 1 << 0,
    HOW_RESHAPED = 1 << 1,
    HOW_CAST = 1 << 2,
    HOW_QUANTIZED = 1 << 3,
    HOW_SPLIT = 1 << 4,
    HOW_JOINED = 1 << 5,
};
#define HOW_COUNT 6

/* The outcome of comparing every element. */
struct deviation {
    uint64_t compared;
    uint64_t differing; /* by more than rounding and the tolerance allow */
    double largest;     /* difference, of the differing if there are any; infinite against NaN */
    uint64_t at;        /* the first differing element of the weight with the largest difference */
    bool needs_tolerance;
};

struct finding {
    enum verdict verdict;
    unsigned how;
    const int *axes;       /* as numpy.transpose takes them; NULL if none turn A's into B's */
    uint32_t coarser_type; /* if it was cast or quantized */
    struct deviation deviation;
    const char *fold;   /* "with norm" or "into stem/kernel"; or NULL */
    const char *reason; /* or NULL */
};

static inline bool verdict_passes(enum verdict verdict)
{
    return verdict <= VERDICT_FOLDED;
}

static inline const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"exact",   "rounded", "folded",
                                        "suspect", "differs", "missing"};
    return names[verdict];
}

static inline const char *how_name(unsigned bit)
{
    static const char *const names[HOW_COUNT] = {"transposed", "reshaped", "cast",
                                                 "quantized",  "split",    "joined"};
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
    sum->needs_tolerance |= part.needs_tolerance;
}
