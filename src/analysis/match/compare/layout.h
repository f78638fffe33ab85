/* The ways in which the elements of one part may lie in another of the same size. */
#pragma once

#include "analysis/match/compare/part.h"

#define MOST_LOOPS (2 * MOST_AXES + 2)

/* One of the nested loops that go through both parts in step. */
struct loop {
    uint64_t length;
    uint64_t strides[2]; /* in the weights of A and B */
};

struct layout {
    int depth;
    struct loop loops[MOST_LOOPS]; /* in A's order, the innermost first */
    unsigned how;                  /* transposed, reshaped or both */
    int order_count;               /* -1 if A's axes have to be taken apart first */
    int order[MOST_AXES + 1];      /* A's axes that are longer than 1, as they lie in B */
    bool is_flatten;               /* the rows after a Flatten are in the other framework's order */
    bool is_rotary;                /* the rows of each head are in another order */
    enum rotary_order rotary_order; /* that B then has, unless the heads are too narrow to tell */
    uint64_t head_width;            /* if it is rotary */
    const char *doubt;              /* why this layout is likely a mistake; or NULL */
};

/* A part of A, and where it may be in B. */
struct pairing {
    struct part a;
    struct part b;
    struct layout layout;
    struct deviation deviation; /* once it has been confirmed */
};

/* What is kept of a pairing, once it is settled. */
struct piece {
    struct weight *host; /* in B */
    uint64_t offsets[2];
    uint64_t elements;
    const struct loop *loops;
    int depth;
    bool varies;
    bool is_flatten;
    bool is_rotary;
    enum rotary_order rotary_order;
    uint64_t head_width;
};

/* The numbers of channels that a model's convolutions give, which a Flatten may follow. */
struct channel_counts {
    const uint64_t *counts; /* in order, each once */
    size_t count;
};

/* Returns true to end the walk. */
typedef bool layout_visitor(void *context, struct pairing *pairing);

/* Puts each layout in the pairing and visits it: the plainest first, and doubtful ones last.
 * Returns whether a visit ended the walk. */
bool layouts_walk(struct pairing *pairing, struct channel_counts flattened, layout_visitor *visit,
                  void *context);

/* Gives a pairing of two whole weights the layout in which nothing has moved. */
void pairing_keep_order(struct pairing *pairing);

/* The elements of both weights that the n-th step of the loops comes to. */
void pairing_locate(const struct pairing *pairing, uint64_t n, uint64_t elements[2]);
void piece_locate(const struct piece *piece, uint64_t n, uint64_t elements[2]);

/* Fills in an axis for each of A's, as numpy.transpose takes them, and returns what is done. */
unsigned pairing_axes(const struct pairing *pairing, int *axes);
