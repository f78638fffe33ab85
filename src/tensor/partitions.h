/* Joins the partitions of a tensor. They are boxes, cut along any axes, in any order.
 *
 * A box lists its elements in the same order as the whole does, so any run of the whole meets each
 * box in one run of that box: one read for each partition, however many rows it is scattered over.
 */
#pragma once

#include "tensor/tensor.h"

/* A box has one of these for each axis. */
struct interval {
    int64_t start;
    int64_t length;
};

/* How a format keeps the partitions of a tensor: its `stored` is an array of `partitions` structs,
 * each of which begins with a pointer to its box. */
struct partition_kind {
    size_t size;
    /* One or more of the partition's own elements, little-endian. */
    bool (*read)(void *partition, uint64_t first, size_t count, void *out,
                 enum verification verification, struct error *error);
};

/* Fails unless the boxes, which lie within the shape, cover the tensor exactly once. Sorts them by
 * their first elements, as the next two functions need them. */
bool partitions_arrange(const struct partition_kind *kind, struct tensor *tensor,
                        struct error *error);

bool partitions_read(const struct partition_kind *kind, const struct tensor *tensor, uint64_t first,
                     size_t count, char *out, enum verification verification, struct error *error);

/* The number of the partition that holds an element, and the element's number within it. The search
 * starts at `likely`. */
size_t partition_holding(const struct partition_kind *kind, const struct tensor *tensor,
                         uint64_t element, size_t likely, uint64_t *within);

uint64_t box_elements(struct shape shape, const struct interval *box);

/* By their first elements. */
int box_corner_order(int rank, const struct interval *a, const struct interval *b);

/* Where an element of the box lies in the whole. */
uint64_t box_position(struct shape shape, const struct interval *box, uint64_t element);

/* How many of the box's elements in a row are neighbours in the whole too. */
uint64_t box_run_length(struct shape shape, const struct interval *box);

/* Whether the box is one run of the whole, and if so the element after that run. A box that is NULL
 * stands for the whole. */
bool box_is_contiguous(struct shape shape, const struct interval *box, uint64_t *end);
