/* Boxes within the loops of a layout, and moving their elements from one order into another. */
#pragma once

#include "analysis/match/compare/layout.h"

/* A number for each loop: a size, a position or a stride. */
struct per_loop {
    uint64_t on[MOST_LOOPS];
};

/* The loops as one side stores them, the innermost first. */
struct loop_order {
    int depth;
    int loops[MOST_LOOPS];
};

struct box {
    struct per_loop start;
    struct per_loop size;
};

struct loop_order loop_order_of(const struct layout *layout, int side);

/* A size of 1 on every loop. */
struct per_loop unit_size(void);

uint64_t size_elements(const struct per_loop *size, int depth);

/* Enlarges a size, within a limit, until `run` elements follow each other in the order. */
void size_lengthen(struct per_loop *size, const struct per_loop *limit,
                   const struct loop_order *order, uint64_t run);

/* Enlarges a size, within a limit, until it has about that many elements. */
void size_fill(struct per_loop *size, const struct per_loop *limit, const struct loop_order *order,
               uint64_t elements);

/* A box is covered by smaller ones, which are cut off at its edges and numbered in the order. */
uint64_t box_count_parts(const struct box *box, const struct per_loop *size, int depth);
struct box box_part(const struct box *box, const struct per_loop *size,
                    const struct loop_order *order, uint64_t n);

/* Copies a box that is packed in `order` into its place in one that is packed in A's order. */
void box_scatter(const struct box *inner, const char *packed, const struct loop_order *order,
                 const struct box *outer, char *out, size_t element_size);
