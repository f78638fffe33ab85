/* Random access to deflate streams, for any number of them and of threads. Each block is cached
 * with the inflater's state after it, and is made from the nearest such state or seek point. */
#pragma once

#include "archive/inflater.h"
#include "io/block_cache.h"

struct inflated_block {
    uint64_t start; /* in the inflated stream */
    struct span bytes;
    struct inflater after;
};

/* The block that holds the offset, or the last one if the stream ends before, to be released. Adds
 * the bytes that had to be inflated for it to `*cost`. */
struct block *inflated_block_at(const struct deflate_stream *stream, uint64_t offset,
                                uint64_t *cost, struct error *error);

static inline const struct inflated_block *inflated_content(const struct block *block)
{
    return (const struct inflated_block *)block->bytes.data;
}

/* Call this before a stream goes away. */
void inflated_blocks_forget(const struct deflate_stream *stream);
