#include "tensor/chunk_reader.h"

#include "archive/spool.h"
#include "base/interrupt.h"
#include "base/thread.h"

struct kept_chunks {
    struct block_group in_memory;
    pthread_mutex_t spool_lock;
    struct spool spool;
};

static void kept_chunks_free(void *object)
{
    struct kept_chunks *kept = object;
    blocks_forget(&kept->in_memory, kept);
    spool_free(&kept->spool);
}

struct kept_chunks *kept_chunks_new(struct arena *arena, struct error *error)
{
    struct kept_chunks *kept = ARENA_NEW(arena, struct kept_chunks, 1, error);
    if (!kept)
        return NULL;
    kept->spool_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return arena_defer(arena, kept_chunks_free, kept, error) ? kept : NULL;
}

static bool may_be_read(struct chunk_reader reader, const struct chunk *chunk, struct error *error)
{
    return keep_going(error) && (!reader.verifies || source_verify(chunk->stored.source, error));
}

/* Puts all of a chunk into the empty buffer. */
static bool chunk_decode(struct chunk_reader reader, const struct chunk *chunk,
                         struct buffer *bytes, struct error *error)
{
    struct region stored = chunk->stored;
    if (!may_be_read(reader, chunk, error))
        return false;
    char *room = buffer_room(bytes, stored.size);
    if (!room)
        return fail_memory(error);
    if (!source_read(stored.source, stored.offset, room, stored.size, error))
        return false;
    bytes->size = stored.size;
    return reader.codec->decode(reader.codec, chunk, reader.verifies, bytes, error);
}

bool chunk_verify(struct chunk_reader reader, const struct chunk *chunk, struct error *error)
{
    AUTO(buffer_free) struct buffer bytes = {0};
    if (reader.codec)
        return chunk_decode(reader, chunk, &bytes, error);
    struct region stored = chunk->stored;
    uint32_t ignored = 0;
    return may_be_read(reader, chunk, error) &&
           source_crc32c(stored.source, stored.offset, stored.size, &ignored, error);
}

struct decoding {
    struct chunk_reader reader;
    const struct chunk *chunk;
};

static bool decode_block(void *context, struct block *block, struct error *error)
{
    const struct decoding *decoding = context;
    return chunk_decode(decoding->reader, decoding->chunk, &block->bytes, error);
}

static struct block_request request_for(struct chunk_reader reader, const struct chunk *chunk)
{
    /* Its offset would not do as the number: two tensors may name one place with other filters. */
    return (struct block_request){.group = &reader.codec->kept->in_memory,
                                  .working_set.bytes = CHUNK_WORKING_SET,
                                  .owner = reader.codec->kept,
                                  .number = (uintptr_t)chunk / sizeof *chunk,
                                  .size = reader.chunk_size};
}

struct block *chunk_get(struct chunk_reader reader, const struct chunk *chunk, struct error *error)
{
    struct decoding decoding = {.reader = reader, .chunk = chunk};
    struct block_request request = request_for(reader, chunk);
    return block_get(&request, decode_block, &decoding, error);
}

bool chunk_is_busy(struct chunk_reader reader, const struct chunk *chunk)
{
    struct block_request request = request_for(reader, chunk);
    return block_is_being_filled(&request);
}

static uint64_t spool_end_of(struct kept_chunks *kept, const struct chunk *chunk)
{
    HOLD(&kept->spool_lock);
    return chunk->spool_end;
}

static void spool_chunk(struct kept_chunks *kept, struct chunk *chunk, struct span bytes)
{
    HOLD(&kept->spool_lock);
    if (!chunk->spool_end && spool_append(&kept->spool, bytes))
        chunk->spool_end = kept->spool.size;
}

bool chunk_read_part(struct chunk_reader reader, struct chunk *chunk, size_t offset, char *out,
                     size_t size, struct error *error)
{
    if (!reader.codec)
        return may_be_read(reader, chunk, error) &&
               source_read(chunk->stored.source, chunk->stored.offset + offset, out, size, error);
    uint64_t end = spool_end_of(reader.codec->kept, chunk);
    if (end && spool_read(&reader.codec->kept->spool, end - reader.chunk_size + offset, out, size))
        return true;
    AUTO(buffer_free) struct buffer bytes = {0};
    if (!chunk_decode(reader, chunk, &bytes, error))
        return false;
    memcpy(out, bytes.data + offset, size);
    spool_chunk(reader.codec->kept, chunk, buffer_span(&bytes));
    return true;
}
