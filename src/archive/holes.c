#include "archive/holes.h"

#include "io/slice.h"

struct holey_file {
    struct source source;
    struct extents extents;
};

bool extents_lay_out(struct extent *items, size_t count, uint64_t size, uint64_t stored_size)
{
    uint64_t end = 0;
    uint64_t stored = 0;
    for (struct extent *extent = items; count--; extent++) {
        if (extent->start < end || !range_fits(extent->start, extent->size, size))
            return false;
        extent->stored_at = stored;
        stored += extent->size;
        end = extent->start + extent->size;
    }
    return stored == stored_size;
}

static size_t first_ending_after(struct extents extents, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = extents.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (extents.items[middle].start + extents.items[middle].size > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static bool read_around_holes(const struct source *source, uint64_t offset, void *out, size_t size,
                              struct error *error)
{
    struct extents extents = ((const struct holey_file *)source)->extents;
    memset(out, 0, size);
    for (size_t i = first_ending_after(extents, offset);
         i < extents.count && extents.items[i].start < offset + size; i++) {
        const struct extent *extent = &extents.items[i];
        uint64_t start = MAX(offset, extent->start);
        uint64_t end = MIN(offset + size, extent->start + extent->size);
        if (!source_read(source->outer, extent->stored_at + (start - extent->start),
                         (char *)out + (start - offset), end - start, error))
            return false;
    }
    return true;
}

const struct source *holes_open(const struct source *stored, struct extents extents, uint64_t size,
                                struct arena *arena, struct error *error)
{
    struct holey_file *file = ARENA_NEW(arena, struct holey_file, 1, error);
    if (!file)
        return NULL;
    *file = (struct holey_file){.source = source_within(stored, stored->path, size),
                                .extents = extents};
    file->source.read = read_around_holes;
    return &file->source;
}
