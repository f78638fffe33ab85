/* Random access to deflate streams, for any number of them and of threads, in a fixed amount of
 * memory. The process keeps the blocks that were used last, each with the position after it, and
 * positions spread evenly over all that has been inflated. A block is made from the nearest. */
#pragma once

#include "archive/inflater.h"

struct inflated_block {
    uint64_t start; /* in the inflated stream */
    struct span bytes;
    enum stream_end end;
};

/* The block that holds the offset, or the last one if the stream ends before. Adds the bytes that
 * had to be inflated for it to `*cost`. */
const struct inflated_block *inflated_block_at(const struct deflate_stream *stream, uint64_t offset,
                                               uint64_t *cost, struct error *error);

/* For AUTO. */
void inflated_block_release(const struct inflated_block **block);

/* Call this before a stream goes away. */
void inflate_cache_forget(const struct deflate_stream *stream);
