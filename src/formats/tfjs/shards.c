#include "formats/tfjs/shards.h"

#include "base/limits.h"
#include "model/json.h"

#define USUAL_SHARD_SIZE (4 * MIB)

/* The last placed one that starts at or before the offset. */
static size_t shard_at(const struct shards *shards, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = shards->placed; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (shards->items[middle].start <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* The part of a range that belongs in that shard, whether or not it is there. */
static struct region part_in(const struct shards *shards, size_t n, uint64_t offset, uint64_t end)
{
    const struct shard *shard = &shards->items[n];
    end = n + 1 < shards->placed ? MIN(end, shard[1].start) : end;
    offset = MAX(offset, shard->start);
    return (struct region){shard->source, offset - shard->start, end - offset};
}

static bool is_there(struct region part)
{
    return part.source && range_fits(part.offset, part.size, part.source->size);
}

static bool read_stream(const struct source *stream, uint64_t offset, void *out, size_t size,
                        struct error *error)
{
    const struct shards *shards = (const struct shards *)stream;
    for (size_t n = shard_at(shards, offset), done = 0; done < size; n++) {
        struct region part = part_in(shards, n, offset, offset + size);
        if (!is_there(part))
            return fail(error, ERROR_DAMAGED, "%s lacks part of a shard; " COPY_AGAIN,
                        stream->path);
        if ((shards->verification != VERIFY_NEVER && !source_verify(part.source, error)) ||
            !source_read(part.source, part.offset, (char *)out + done, part.size, error))
            return false;
        done += part.size;
    }
    return true;
}

struct region shards_find(const struct shards *shards, uint64_t offset, uint64_t size,
                          const struct fault **fault)
{
    uint64_t end = offset + size;
    size_t first = shard_at(shards, offset);
    size_t last = shard_at(shards, end - (size != 0));
    if (!size)
        return (struct region){&shards->stream};
    if (shards->stream.checksum) /* it is not trusted, and no read may get around that */
        return (struct region){&shards->stream, offset, size};
    for (size_t n = first; n <= last && n < shards->placed; n++) {
        struct region part = part_in(shards, n, offset, end);
        bool runs_past_placed = n + 1 == shards->placed && shards->placed < shards->count;
        if (is_there(part) && first == last)
            return part;
        if (is_there(part))
            continue;
        if (part.source && !runs_past_placed)
            return part;
        *fault = part.source ? shards->lost : shards->items[n].fault;
        return (struct region){0};
    }
    return (struct region){&shards->stream, offset, size};
}

static uint64_t size_of(const struct shard *shard)
{
    return shard->source ? shard->source->size : 0;
}

uint64_t shards_size(const struct shards *shards)
{
    uint64_t size = 0;
    for (size_t i = 0; i < shards->count; i++)
        size += size_of(&shards->items[i]);
    return size;
}

static void end_stream(struct shards *shards)
{
    const struct shard *last = &shards->items[shards->placed - 1];
    shards->stream.size = last->start + size_of(last);
}

struct shards *shards_open(const json_t *paths, struct part_cache *parts, struct error *error)
{
    struct model *model = parts->model;
    size_t count = json_array_size(paths);
    if (count > LIMIT_SHARDS && !fail_over_limit(error, parts->index, LIMIT_SHARDS, "shards"))
        return NULL;
    struct shards *shards = ARENA_NEW(&model->arena, struct shards, 1, error);
    struct shard *items = ARENA_NEW(&model->arena, struct shard, MAX(count, 1), error);
    if (!shards || !items)
        return NULL;
    *shards = (struct shards){{.path = parts->index, .read = read_stream},
                              items,
                              MAX(count, 1),
                              1,
                              .verification = model->tensors.verification};
    if (!count) {
        error_set(error, ERROR_DAMAGED, "%s has weights without a shard; " COPY_AGAIN,
                  parts->index);
        return (items->fault = arena_fault(&model->arena, error)) ? shards : NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (!part_cache_open(parts, span_of_json(json_array_get(paths, i)), &items[i].source,
                             &items[i].fault, error))
            return NULL;
        shards->lost = shards->lost ? shards->lost : items[i].fault;
        if (i && i == shards->placed && items[i - 1].source)
            items[shards->placed++].start = items[i - 1].start + items[i - 1].source->size;
    }
    end_stream(shards);
    return shards;
}

uint64_t shards_place_evenly(struct shards *shards)
{
    uint64_t largest = 0;
    size_t witnesses = 0;
    for (size_t i = 0; i < shards->count; i++)
        largest = MAX(largest, size_of(&shards->items[i]));
    for (size_t i = 0; i + 1 < shards->count; i++)
        witnesses += size_of(&shards->items[i]) == largest;
    bool is_clear = largest && (witnesses > 1 || (witnesses && largest == USUAL_SHARD_SIZE));
    shards->placed = is_clear ? shards->count : 1;
    for (size_t i = 0; i < shards->placed; i++)
        shards->items[i].start = i * largest;
    end_stream(shards);
    return is_clear ? largest : 0;
}
