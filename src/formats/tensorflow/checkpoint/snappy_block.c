#include "formats/tensorflow/checkpoint/snappy_block.h"

#include "base/limits.h"
#include "base/thread.h"

#include <inttypes.h>
#include <snappy-c.h>

/* The longest copy gives 64 bytes for 3. */
#define BEST_RATIO 22

/* The larger budget is for partitions along an inner axis, whose blocks are all read in turn. That
 * shows by a block being decompressed again and again. */
#define CACHED_BYTES (8 * MIB)
#define CACHED_BYTES_IF_THRASHING (512 * MIB)
#define THRASHING_DECOMPRESSIONS 4

struct snappy_block {
    struct source source;
    struct region compressed;
    char *plain; /* set while it is in the cache */
    unsigned decompressions;
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct snappy_block *cache[128]; /* most recently used first */

static void forget(size_t slot)
{
    if (cache[slot]) {
        free(cache[slot]->plain);
        cache[slot]->plain = NULL;
        cache[slot] = NULL;
    }
}

static void move_to_front(struct snappy_block *block)
{
    size_t slot = 0;
    while (slot + 1 < COUNT_OF(cache) && cache[slot] != block)
        slot++;
    if (cache[slot] != block)
        forget(slot);
    memmove(cache + 1, cache, slot * sizeof(struct snappy_block *));
    cache[0] = block;
}

/* Two blocks stay however large they are, since a comparison reads two in turn. */
static void trim_cache(uint64_t budget)
{
    uint64_t bytes = 0;
    for (size_t slot = 0; slot < COUNT_OF(cache); slot++) {
        bytes += cache[slot] ? cache[slot]->source.size : 0;
        if (slot >= 2 && bytes > budget)
            forget(slot);
    }
}

static bool fail_malformed(struct region compressed, struct error *error)
{
    return fail(error, ERROR_DAMAGED,
                "%s is damaged: the snappy block at byte %" PRIu64 " is malformed; " COPY_AGAIN,
                compressed.source->path, compressed.offset);
}

static bool decompress(struct snappy_block *block, struct error *error)
{
    struct region from = block->compressed;
    size_t size = block->source.size;
    trim_cache(++block->decompressions < THRASHING_DECOMPRESSIONS ? CACHED_BYTES
                                                                  : CACHED_BYTES_IF_THRASHING);
    AUTO(free_pointer) char *compressed = malloc(from.size);
    AUTO(free_pointer) char *plain = malloc(size);
    if (!compressed || !plain)
        return fail_memory(error);
    if (!source_read(from.source, from.offset, compressed, from.size, error))
        return false;
    if (snappy_uncompress(compressed, from.size, plain, &size) != SNAPPY_OK ||
        size != block->source.size)
        return fail_malformed(from, error);
    block->plain = plain;
    plain = NULL;
    return true;
}

static bool read_block(const struct source *source, uint64_t offset, void *out, size_t size,
                       struct error *error)
{
    struct snappy_block *block = (struct snappy_block *)source;
    HOLD(&cache_lock);
    move_to_front(block);
    if (!block->plain && !decompress(block, error))
        return false;
    memcpy(out, block->plain + offset, size);
    return true;
}

static void release_block(void *block)
{
    HOLD(&cache_lock);
    for (size_t slot = 0; slot < COUNT_OF(cache); slot++)
        if (cache[slot] == block)
            forget(slot);
}

static bool read_plain_size(struct region compressed, size_t *size, struct error *error)
{
    char start[5];
    size_t start_size = MIN(compressed.size, sizeof start);
    if (!source_read(compressed.source, compressed.offset, start, start_size, error))
        return false;
    if (snappy_uncompressed_length(start, start_size, size) != SNAPPY_OK)
        return fail_malformed(compressed, error);
    if (MAX(*size, compressed.size) > LIMIT_SNAPPY_BLOCK_BYTES)
        return fail(error, ERROR_LIMIT,
                    "%s has a snappy block of %zu bytes, which is past the limit; see LIMITS in "
                    "smfs(1)",
                    compressed.source->path, MAX(*size, compressed.size));
    return *size <= compressed.size * BEST_RATIO || fail_malformed(compressed, error);
}

const struct source *snappy_block_open(struct region compressed, struct arena *arena,
                                       struct error *error)
{
    size_t size;
    if (!read_plain_size(compressed, &size, error))
        return NULL;
    struct snappy_block *block = ARENA_NEW(arena, struct snappy_block, 1, error);
    if (!block || !arena_defer(arena, release_block, block, error))
        return NULL;
    block->compressed = compressed;
    block->source =
        (struct source){.path = compressed.source->path, .size = size, .read = read_block};
    return &block->source;
}
