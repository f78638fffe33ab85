/* Joins the pieces of a partitioned tensor. They are boxes, cut along any axes, in any order.
 *
 * A box lists its elements in the same order as the whole does, so any run of the whole meets each
 * box in one run of that box: one read for each piece, however many rows it is scattered over. */
#pragma once

#include "formats/tensorflow/piece.h"

/* By their first elements, so that reading in order finds the next one at once. */
void partitions_sort(struct tensor *tensor);

/* Fails unless the boxes cover the tensor exactly once. */
bool partitions_check(const struct tensor *tensor, struct error *error);

bool partitions_read(const struct tensor *tensor, uint64_t first, size_t count, char *out,
                     enum verification verification, struct error *error);

/* Where an element of the piece lies in the whole. */
uint64_t partition_position(const struct piece *piece, uint64_t element);

/* How many of its elements in a row are neighbours in the whole too. */
uint64_t partition_run_length(const struct piece *piece);

/* Whether the piece is one run of the whole, and if so the element after that run. */
bool partition_is_contiguous(const struct piece *piece, uint64_t *end);

/* The piece that holds an element, and the element's number within it. `likely` may be NULL. */
struct piece *partition_holding(const struct tensor *tensor, uint64_t element, struct piece *likely,
                                uint64_t *within);
