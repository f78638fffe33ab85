/* Decodes chunks, and keeps them at hand: a run of rows crosses the same ones many times. One cache
 * serves all of a model's tensors, and any thread may use it. */
#pragma once

#include "formats/hdf5/filters.h"
#include "io/source.h"

/* What it keeps in memory, besides one chunk of any size. */
#define CHUNK_CACHE_BYTES (32 * MIB)

struct chunk {
    struct chunk_record record;
    /* The cache's own. */
    struct cached_chunk *cached;
    uint64_t spool_end; /* of its decoded bytes; 0 if they are not spooled */
};

/* How to get at the chunks of one tensor. */
struct chunk_reader {
    struct chunk_cache *cache;
    const struct source *source;
    const struct pipeline *pipeline;
    bool verifies;
};

/* It lives as long as the arena. */
struct chunk_cache *chunk_cache_new(struct arena *arena, struct error *error);

/* Puts all of a chunk into the empty buffer, and keeps nothing. */
bool chunk_decode(struct chunk_reader reader, const struct chunk *chunk, struct buffer *bytes,
                  struct error *error);

/* Shows `use` all of a chunk, which then stays in memory for a while. */
typedef void chunk_user(void *context, const char *bytes);
bool chunk_use(struct chunk_reader reader, struct chunk *chunk, chunk_user *use, void *context,
               struct error *error);

/* Copies a range of a chunk. For more chunks than fit in memory: they are kept on disk. */
bool chunk_read_part(struct chunk_reader reader, struct chunk *chunk, size_t offset, char *out,
                     size_t size, struct error *error);
