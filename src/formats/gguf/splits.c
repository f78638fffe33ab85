#include "formats/gguf/splits.h"

#define DIGITS 5
#define SHORTEST_PART 128 /* bytes, which hold the keys that number a later part */

struct split_name split_name_of(const char *path)
{
    static const struct split_name none;
    struct span name = span_of(path);
    size_t numbers_size = DIGITS + strlen("-of-") + DIGITS;
    if (!span_strip_suffix(&name, ".gguf") || name.size < numbers_size)
        return none;
    struct span stem = span_head(name, name.size - numbers_size);
    struct span numbers = span_from(name, stem.size);
    uint64_t number;
    uint64_t count;
    if (!span_ends_with(stem, "-") || !span_starts_with(span_from(numbers, DIGITS), "-of-") ||
        !span_to_decimal(span_head(numbers, DIGITS), &number) ||
        !span_to_decimal(span_from(numbers, numbers_size - DIGITS), &count))
        return none;
    if (!number || number > count || count > UINT16_MAX)
        return none;
    return (struct split_name){.stem = stem, .number = (unsigned)number, .count = (unsigned)count};
}

const char *split_part_path(struct split_name split, unsigned number, struct arena *arena,
                            struct error *error)
{
    return arena_printf(arena, error, "%.*s%05u-of-%05u.gguf", (int)split.stem.size,
                        split.stem.data, number, split.count);
}

/* A later part starts with the keys of the split. A whole model may only be named like one. */
bool split_find_whole(const struct probe *probe, struct bid *bid, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct split_name split = split_name_of(probe->source->path);
    if (!span_contains(probe->head, "split.") && probe->head.size >= SHORTEST_PART)
        return true;
    for (unsigned number = 1; number < split.number; number++, arena_reset(&scratch)) {
        const char *path = split_part_path(split, number, &scratch, error);
        uint64_t stamp = 0;
        struct stat status;
        if (!path)
            return false;
        if (version_fold(&stamp, probe->store, path, &status)) {
            bid->whole = arena_copy(probe->arena, span_of(path), error);
            return bid->whole;
        }
    }
    return true;
}

bool split_version(const struct location *location, struct model_version *version,
                   struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct split_name split = split_name_of(location->path);
    struct stat status;
    *version = (struct model_version){.has_all_shards = true};
    version_fold(&version->index, location->store, location->path, &status);
    version->mtime = status.st_mtim;
    for (unsigned number = 1; number <= split.count; number++, arena_reset(&scratch)) {
        const char *path = split_part_path(split, number, &scratch, error);
        if (!path)
            return false;
        if (number != split.number)
            version_fold(&version->shards, location->store, path, &status);
    }
    version->all = version->index ^ version->shards;
    return true;
}
