/* Decodes chunks, and keeps them at hand: a run of rows crosses the same ones many times. Any
 * thread may call these. */
#pragma once

#include "io/block_cache.h"
#include "io/source.h"

/* How many bytes of one model's chunks are worth keeping in memory. */
#define CHUNK_WORKING_SET (32 * MIB)

struct chunk {
    uint64_t number; /* in the row-major grid */
    struct region stored;
    uint32_t variant;   /* the codec's own */
    uint64_t spool_end; /* of its decoded bytes; 0 if they are not spooled */
};

/* How chunks are decoded, each as a whole. A format's own struct begins with this one. */
struct chunk_codec {
    /* Replaces the stored bytes in the buffer with all of the chunk's own. */
    bool (*decode)(const struct chunk_codec *codec, const struct chunk *chunk, bool verifies,
                   struct buffer *bytes, struct error *error);
    struct kept_chunks *kept;
};

/* How to get at the chunks of one tensor. */
struct chunk_reader {
    const struct chunk_codec *codec; /* NULL if they are read as they lie */
    size_t chunk_size;
    bool verifies;
};

/* The chunks that are kept for all of a model's tensors, until the arena is freed. */
struct kept_chunks *kept_chunks_new(struct arena *arena, struct error *error);

/* Reads and decodes all of a chunk, and keeps nothing. */
bool chunk_verify(struct chunk_reader reader, const struct chunk *chunk, struct error *error);

/* All of a chunk that has a codec, from the block cache, to be released. */
struct block *chunk_get(struct chunk_reader reader, const struct chunk *chunk, struct error *error);

/* Whether another thread is decoding it for chunk_get. */
bool chunk_is_busy(struct chunk_reader reader, const struct chunk *chunk);

/* Copies a range of a chunk. For more chunks than fit in memory: those with a codec are kept on
 * disk. */
bool chunk_read_part(struct chunk_reader reader, struct chunk *chunk, size_t offset, char *out,
                     size_t size, struct error *error);
