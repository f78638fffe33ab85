/* Sets of sizes. */
#pragma once

#include "base/buffer.h"

static inline int order_of_sizes(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Sorts a buffer of uint64_t, keeps one of each, and returns their number. */
static inline size_t sort_distinct(struct buffer *sizes)
{
    uint64_t *items = BUFFER_ITEMS(sizes, uint64_t);
    size_t count = BUFFER_COUNT(sizes, uint64_t);
    sort_items(items, count, sizeof *items, order_of_sizes);
    size_t kept = drop_repeats(items, count, sizeof *items, order_of_sizes);
    sizes->size = kept * sizeof *items;
    return kept;
}

static inline bool has_size(const struct buffer *sizes, uint64_t size)
{
    return sizes->data &&
           bsearch(&size, sizes->data, BUFFER_COUNT(sizes, uint64_t), sizeof size, order_of_sizes);
}
