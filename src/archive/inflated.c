#include "archive/inflated.h"

#include "archive/inflated_blocks.h"
#include "base/limits.h"
#include "io/slice.h"

/* Less than this stays in the cache, or is soon inflated again. */
#define LEAST_SPOOLED (8 * MIB)

uint64_t inflation_limit(uint64_t packed_size)
{
    uint64_t limit;
    return multiply_fits(packed_size, LIMIT_INFLATION_RATIO, &limit)
               ? MAX(limit, LIMIT_INFLATED_BYTES)
               : UINT64_MAX;
}

bool fail_inflation(const char *path, uint64_t limit, struct error *error)
{
    return fail(error, ERROR_LIMIT,
                "%s inflates to more than %" PRIu64 " GiB, which is past the limit for its size; "
                "unpack it first, or see LIMITS in smfs(1)",
                path, limit / GIB);
}

bool inflated_spool(struct inflated *inflated, uint64_t end, struct error *error)
{
    struct spool *spool = &inflated->spool;
    while (!spool->is_full && spool->size < end) {
        AUTO(block_release)
        struct block *block =
            inflated_block_at(&inflated->stream, spool->size, &(uint64_t){0}, error);
        if (!block)
            return false;
        const struct inflated_block *content = inflated_content(block);
        struct span fresh = span_from(content->bytes, spool->size - content->start);
        if (!fresh.size || !spool_append(spool, fresh))
            break;
    }
    return true;
}

/* A reader that jumps about, as that of a transposed array does, would inflate it all each time. */
static bool spool_if_costly(struct inflated *inflated, struct error *error)
{
    uint64_t size = inflated->source.size;
    if (size < LEAST_SPOOLED || inflated->cost / 3 < size ||
        atomic_exchange(&inflated->is_spooling, true))
        return true;
    bool spooled = inflated_spool(inflated, size, error);
    inflated->is_spooling = false;
    return spooled;
}

static bool fail_ended(const struct source *source, const struct inflated_block *last,
                       struct error *error)
{
    uint64_t held = last->start + last->bytes.size;
    if (last->after.end != STREAM_INVALID)
        return fail_cut_member(source, held, error);
    return fail(error, ERROR_DAMAGED,
                "%s is damaged: it cannot be inflated past byte %" PRIu64 "; " COPY_AGAIN,
                source->path, held);
}

static bool read_inflated(const struct source *source, uint64_t offset, void *out, size_t size,
                          struct error *error)
{
    struct inflated *inflated = (struct inflated *)source;
    if (spool_read(&inflated->spool, offset, out, size))
        return true;
    for (size_t done = 0; done < size;) {
        uint64_t cost = 0;
        AUTO(block_release)
        struct block *block = inflated_block_at(&inflated->stream, offset + done, &cost, error);
        if (!block)
            return false;
        inflated->cost += cost;
        const struct inflated_block *content = inflated_content(block);
        struct span part =
            span_head(span_from(content->bytes, offset + done - content->start), size - done);
        if (!part.size)
            return fail_ended(source, content, error);
        memcpy((char *)out + done, part.data, part.size);
        done += part.size;
    }
    return spool_if_costly(inflated, error);
}

static void release_inflated(void *object)
{
    struct inflated *inflated = object;
    inflated_blocks_forget(&inflated->stream);
    spool_free(&inflated->spool);
}

struct inflated *inflated_open(struct deflate_stream stream, uint64_t size, const char *path,
                               struct arena *arena, struct error *error)
{
    struct inflated *inflated = ARENA_NEW(arena, struct inflated, 1, error);
    if (!inflated)
        return NULL;
    inflated->source = source_within(stream.packed.source, path, size);
    inflated->source.read = read_inflated;
    inflated->stream = stream;
    return arena_defer(arena, release_inflated, inflated, error) ? inflated : NULL;
}
