/* Holds what each element of a piece is to its layer in A against what it is in B. Since a piece is
 * a few nested loops, some of its elements tell for all. */
#pragma once

#include "analysis/match/placement/placement.h"
#include "analysis/match/placement/positions.h"

struct comparison {
    const struct placing *placing;
    struct weight *weight;
    const struct piece *piece;
    struct reading readings[2];
};

enum flaw {
    FLAW_IN = 1 << 0,
    FLAW_OUT = 1 << 1,
    FLAW_WINDOW = 1 << 2,
    FLAW_NOT_SWAPPED = 1 << 3, /* inputs and outputs have not merely changed places */
    FLAW_OFFSET = 1 << 4,      /* it starts elsewhere */
    FLAW_GATE = 1 << 5,
    FLAW_DIRECTION = 1 << 6,
    FLAW_NO_DIRECTION = 1 << 7,
    FLAW_PROJECTION = 1 << 8,
};

struct flaws {
    unsigned bits;
    struct position worst[2]; /* of an element that has the wrong gate or projection */
};

struct comparison comparison_of(const struct placing *placing, struct weight *weight,
                                const struct piece *piece);

/* These need axes on both sides. */
bool have_same_channels(const struct comparison *comparison);
struct flaws find_flaws(const struct comparison *comparison);

/* A weight such as an identity fits in several layouts, of which the search took the plainest. */
bool fits_without_flaws(const struct comparison *comparison);

/* flatten.c: makes the readings count the order of flattened inputs, or leaves that open. */
void note_flatten(struct comparison *comparison);
