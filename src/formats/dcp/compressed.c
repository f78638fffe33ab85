#include "formats/dcp/compressed.h"

#include "archive/zstd.h"
#include "io/block_cache.h"
#include "io/slice.h"

struct compressed {
    struct source source;
    uint64_t limit;
};

static struct block_group contents;

static bool decompress(void *context, struct block *block, struct error *error)
{
    const struct compressed *compressed = context;
    const struct source *frames = compressed->source.outer;
    AUTO(free_pointer) char *bytes = malloc(frames->size + 1);
    if (!bytes)
        return fail_memory(error);
    struct span packed = {.data = bytes, .size = frames->size};
    return source_read(frames, 0, bytes, frames->size, error) &&
           zstd_decompress(packed, compressed->limit, &block->bytes, frames->path, error);
}

static struct block *content_of(const struct compressed *compressed, struct error *error)
{
    struct block_request request = {
        .group = &contents, .owner = compressed, .size = compressed->limit};
    return block_get(&request, decompress, (void *)compressed, error);
}

static bool read_content(const struct source *source, uint64_t offset, void *out, size_t size,
                         struct error *error)
{
    AUTO(block_release) struct block *block = content_of((const struct compressed *)source, error);
    if (!block)
        return false;
    if (block->bytes.size != source->size)
        return fail(error, ERROR_CHANGED,
                    "%s has changed since it was opened; open or mount it again", source->path);
    memcpy(out, block->bytes.data + offset, size);
    return true;
}

static void forget_content(void *compressed)
{
    blocks_forget(&contents, compressed);
}

const struct source *compressed_open(const struct source *frames, uint64_t limit,
                                     struct arena *arena, struct error *error)
{
    struct compressed *compressed = ARENA_NEW(arena, struct compressed, 1, error);
    if (!compressed || !arena_defer(arena, forget_content, compressed, error))
        return NULL;
    compressed->source = source_within(frames, frames->path, 0);
    compressed->source.read = read_content;
    compressed->limit = limit;
    AUTO(block_release) struct block *block = content_of(compressed, error);
    if (!block)
        return NULL;
    compressed->source.size = block->bytes.size;
    return &compressed->source;
}
