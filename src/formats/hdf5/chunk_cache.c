#include "formats/hdf5/chunk_cache.h"

#include "archive/spool.h"
#include "base/interrupt.h"
#include "base/thread.h"

#include <inttypes.h>

struct cached_chunk {
    struct buffer bytes;
    struct chunk *owner;
    struct cached_chunk *newer;
};

struct chunk_cache {
    pthread_mutex_t lock;
    struct cached_chunk *oldest, *newest;
    size_t bytes;
    struct spool spool;
};

static struct chunk *drop_oldest(struct chunk_cache *cache)
{
    struct cached_chunk *oldest = cache->oldest;
    struct chunk *owner = oldest->owner;
    cache->oldest = oldest->newer;
    cache->bytes -= oldest->bytes.size + sizeof *oldest;
    buffer_free(&oldest->bytes);
    free(oldest);
    return owner;
}

static void cache_free(void *object)
{
    struct chunk_cache *cache = object;
    while (cache->oldest)
        drop_oldest(cache);
    spool_free(&cache->spool);
}

struct chunk_cache *chunk_cache_new(struct arena *arena, struct error *error)
{
    struct chunk_cache *cache = ARENA_NEW(arena, struct chunk_cache, 1, error);
    if (cache)
        cache->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return cache && arena_defer(arena, cache_free, cache, error) ? cache : NULL;
}

/* Takes over the bytes, if they are wanted. */
static void cache_add(struct chunk_cache *cache, struct chunk *chunk, struct buffer *bytes)
{
    HOLD(&cache->lock);
    struct cached_chunk *added = chunk->cached ? NULL : malloc(sizeof *added);
    if (!added)
        return;
    while (cache->oldest && cache->bytes + bytes->size > MAX(CHUNK_CACHE_BYTES, 2 * bytes->size))
        drop_oldest(cache)->cached = NULL;
    *added = (struct cached_chunk){*bytes, chunk};
    *bytes = (struct buffer){0};
    *(cache->oldest ? &cache->newest->newer : &cache->oldest) = added;
    cache->newest = chunk->cached = added;
    cache->bytes += added->bytes.size + sizeof *added;
}

bool chunk_decode(struct chunk_reader reader, const struct chunk *chunk, struct buffer *bytes,
                  struct error *error)
{
    const struct chunk_record *record = &chunk->record;
    char *stored = buffer_room(bytes, record->size);
    if (!keep_going(error) || !buffer_ok(bytes, error) ||
        !source_read(reader.source, record->offset, stored, record->size, error))
        return false;
    bytes->size = record->size;
    enum unfiltered outcome =
        pipeline_undo(reader.pipeline, record->skipped_filters, reader.verifies, bytes);
    if (outcome == UNFILTERED_NO_MEMORY)
        return fail_memory(error);
    bool is_checksum = outcome == UNFILTERED_BAD_CHECKSUM;
    return outcome == UNFILTERED_WELL ||
           fail(error, is_checksum ? ERROR_CHECKSUM : ERROR_DAMAGED,
                "%s is damaged: the chunk at byte %" PRIu64 " %s; " COPY_AGAIN, reader.source->path,
                record->offset, is_checksum ? "fails its Fletcher-32 checksum" : "does not decode");
}

static bool use_if_cached(struct chunk_cache *cache, const struct chunk *chunk, chunk_user *use,
                          void *context)
{
    HOLD(&cache->lock);
    if (chunk->cached)
        use(context, chunk->cached->bytes.data);
    return chunk->cached;
}

bool chunk_use(struct chunk_reader reader, struct chunk *chunk, chunk_user *use, void *context,
               struct error *error)
{
    AUTO(buffer_free) struct buffer bytes = {0};
    if (use_if_cached(reader.cache, chunk, use, context))
        return true;
    if (!chunk_decode(reader, chunk, &bytes, error))
        return false;
    use(context, bytes.data);
    cache_add(reader.cache, chunk, &bytes);
    return true;
}

static uint64_t spool_end_of(struct chunk_cache *cache, const struct chunk *chunk)
{
    HOLD(&cache->lock);
    return chunk->spool_end;
}

static void spool_chunk(struct chunk_cache *cache, struct chunk *chunk, struct span bytes)
{
    HOLD(&cache->lock);
    if (!chunk->spool_end && spool_append(&cache->spool, bytes))
        chunk->spool_end = cache->spool.size;
}

bool chunk_read_part(struct chunk_reader reader, struct chunk *chunk, size_t offset, char *out,
                     size_t size, struct error *error)
{
    size_t chunk_size = reader.pipeline->chunk_size;
    if (!reader.pipeline->count && chunk->record.size == chunk_size)
        return source_read(reader.source, chunk->record.offset + offset, out, size, error);
    uint64_t end = spool_end_of(reader.cache, chunk);
    if (end && spool_read(&reader.cache->spool, end - chunk_size + offset, out, size))
        return true;
    AUTO(buffer_free) struct buffer bytes = {0};
    if (!chunk_decode(reader, chunk, &bytes, error))
        return false;
    memcpy(out, bytes.data + offset, size);
    spool_chunk(reader.cache, chunk, buffer_span(&bytes));
    return true;
}
