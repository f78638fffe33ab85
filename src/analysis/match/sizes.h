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
    size_t kept = 0;
    sort_items(items, BUFFER_COUNT(sizes, uint64_t), sizeof *items, order_of_sizes);
    for (size_t i = 0; i < BUFFER_COUNT(sizes, uint64_t); i++)
        if (!kept || items[i] != items[kept - 1])
            items[kept++] = items[i];
    sizes->size = kept * sizeof *items;
    return kept;
}
