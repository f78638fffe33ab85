/* Decodes chunks, and keeps them at hand: a run of rows crosses the same ones many times. Any
 * thread may call these. */
#pragma once

#include "formats/hdf5/filters.h"
#include "io/block_cache.h"
#include "io/source.h"

/* How many bytes of one model's chunks are worth keeping in memory. */
#define CHUNK_WORKING_SET (32 * MIB)

struct chunk {
    struct chunk_record record;
    uint64_t spool_end; /* of its decoded bytes; 0 if they are not spooled */
};

/* How to get at the chunks of one tensor. */
struct chunk_reader {
    struct kept_chunks *kept;
    const struct source *source;
    const struct pipeline *pipeline;
    bool verifies;
};

/* The chunks that are kept for all of a model's tensors, until the arena is freed. */
struct kept_chunks *kept_chunks_new(struct arena *arena, struct error *error);

/* Puts all of a chunk into the empty buffer, and keeps nothing. */
bool chunk_decode(struct chunk_reader reader, const struct chunk *chunk, struct buffer *bytes,
                  struct error *error);

/* All of a chunk, from the block cache, to be released. */
struct block *chunk_get(struct chunk_reader reader, const struct chunk *chunk, struct error *error);

/* Whether another thread is decoding it for chunk_get. */
bool chunk_is_busy(struct chunk_reader reader, const struct chunk *chunk);

/* Copies a range of a chunk. For more chunks than fit in memory: they are kept on disk. */
bool chunk_read_part(struct chunk_reader reader, struct chunk *chunk, size_t offset, char *out,
                     size_t size, struct error *error);
