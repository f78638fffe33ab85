/* The ways in which a weight may be cut into parts. */
#pragma once

#include "analysis/match/side.h"

/* Gates are 3 or 4, and twice that where one vector holds two biases. */
#define EQUAL_CUTS ((const uint64_t[]){4, 3, 2, 6, 8})

/* An axis to cut along: once, or in each index of a short first axis, such as the two directions of
 * a recurrent layer. */
struct cut_axis {
    struct weight *weight;
    int axis;
    uint64_t blocks;
    uint64_t length;
    uint64_t across; /* the elements at one index, within a block */
};

/* Moves on to the weight's next axis, if there is one. Start with only `weight` set. */
bool next_cut_axis(struct cut_axis *cut);

struct part slice_of(const struct cut_axis *cut, uint64_t block, uint64_t start, uint64_t length);

/* Appends the sizes of the open weights, in order and each once. */
size_t open_sizes(const struct model_side *side, struct buffer *sizes);

/* Indexes those slices of the open or shared weights of `to` that an open weight of `from` could
 * fill, whole or cut equally. */
void index_slices(struct part_index *index, const struct model_side *from,
                  const struct model_side *to);
