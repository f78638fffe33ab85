#include "formats/tensorflow/checkpoint/snappy_block.h"

#include "base/limits.h"
#include "io/block_cache.h"

#include <inttypes.h>
#include <snappy-c.h>
#include <stdatomic.h>

/* The longest copy gives 64 bytes for 3. */
#define BEST_RATIO 22

/* Partitions along an inner axis have all their blocks read in turn. That shows by a block being
 * decompressed again and again, and then only the cache's budget bounds their bytes. */
#define THRASHING_DECOMPRESSIONS 4
#define BYTES_KEPT (8 * MIB)
#define BLOCKS_KEPT 128

struct snappy_block {
    struct source source;
    struct region compressed;
    atomic_uint decompressions;
};

static struct block_group plain_blocks;
static atomic_size_t readers; /* threads that are getting a block now */

static bool fail_malformed(struct region compressed, struct error *error)
{
    return fail(error, ERROR_DAMAGED,
                "%s is damaged: the snappy block at byte %" PRIu64 " is malformed; " COPY_AGAIN,
                compressed.source->path, compressed.offset);
}

static bool decompress(void *context, struct block *plain, struct error *error)
{
    struct snappy_block *block = context;
    struct region from = block->compressed;
    size_t size = block->source.size;
    block->decompressions++;
    char *room = buffer_room(&plain->bytes, size);
    AUTO(free_pointer) char *compressed = malloc(from.size);
    if (!compressed || !room)
        return fail_memory(error);
    if (!source_read(from.source, from.offset, compressed, from.size, error))
        return false;
    if (snappy_uncompress(compressed, from.size, room, &size) != SNAPPY_OK ||
        size != block->source.size)
        return fail_malformed(from, error);
    plain->bytes.size = size;
    return true;
}

/* A comparison reads two blocks in turn on each of its threads. */
static struct working_set working_set_of(const struct snappy_block *block, size_t reader_count)
{
    struct working_set working_set = {.blocks = BLOCKS_KEPT};
    size_t two_blocks = 2 * (block->source.size + KIB); /* with room for their bookkeeping */
    if (block->decompressions + 1 < THRASHING_DECOMPRESSIONS)
        working_set.bytes = MAX(BYTES_KEPT, reader_count * two_blocks);
    return working_set;
}

static bool read_block(const struct source *source, uint64_t offset, void *out, size_t size,
                       struct error *error)
{
    struct snappy_block *block = (struct snappy_block *)source;
    size_t reader_count = ++readers;
    struct block_request request = {.group = &plain_blocks,
                                    .working_set = working_set_of(block, reader_count),
                                    .owner = block,
                                    .size = source->size};
    AUTO(block_release) struct block *plain = block_get(&request, decompress, block, error);
    readers--;
    if (!plain)
        return false;
    memcpy(out, plain->bytes.data + offset, size);
    return true;
}

static void release_block(void *block)
{
    blocks_forget(&plain_blocks, block);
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
