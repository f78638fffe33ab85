#include "io/slice.h"

struct slice {
    struct source source;
    uint64_t start;
};

static bool holds(const struct slice *slice, uint64_t offset, size_t size, struct error *error)
{
    uint64_t held = slice->source.outer->size - slice->start;
    return range_fits(offset, size, held) || fail_cut_member(&slice->source, held, error);
}

static bool read_slice(const struct source *source, uint64_t offset, void *out, size_t size,
                       struct error *error)
{
    const struct slice *slice = (const struct slice *)source;
    return holds(slice, offset, size, error) &&
           source_read(source->outer, slice->start + offset, out, size, error);
}

static bool read_step(const struct source *source, uint64_t offset, void *out, size_t size,
                      struct error *error)
{
    const struct slice *slice = (const struct slice *)source;
    return holds(slice, offset, size, error) &&
           source_read_step(source->outer, slice->start + offset, out, size, error);
}

struct source *slice_open(struct region region, const char *path, struct arena *arena,
                          struct error *error)
{
    struct slice *slice = ARENA_NEW(arena, struct slice, 1, error);
    if (!slice)
        return NULL;
    *slice = (struct slice){
        .source = source_within(region.source, path, region.size),
        .start = MIN(region.offset, region.source->size),
    };
    slice->source.read = read_slice;
    slice->source.read_for_parser = read_step;
    return &slice->source;
}
