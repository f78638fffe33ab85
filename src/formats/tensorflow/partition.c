#include "formats/tensorflow/partition.h"

#include "base/escape.h"
#include "base/limits.h"

#include <inttypes.h>

#define PRIME ((((uint64_t)1) << 61) - 1)

static uint64_t random_at(int axis, int64_t boundary)
{
    return span_hash((struct span){(const char *)&boundary, sizeof boundary}, (uint64_t)axis) %
           PRIME;
}

/* A box's volume if every cell were given a random width on each axis. These add up to the whole's
 * only when each element is covered once, barring odds of 2^-50. So no pair of boxes is compared.
 */
static uint64_t random_volume(struct shape shape, const struct extent *box)
{
    unsigned __int128 volume = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t start = box ? box[axis].start : 0;
        int64_t end = box ? start + box[axis].length : shape.dims[axis];
        volume = volume * (random_at(axis, end) + PRIME - random_at(axis, start)) % PRIME;
    }
    return (uint64_t)volume;
}

static int corner_order(const void *a, const void *b)
{
    const struct piece *first = a;
    const struct piece *second = b;
    for (int axis = 0; axis < first->tensor->shape.rank; axis++)
        if (first->box[axis].start != second->box[axis].start)
            return ORDER(first->box[axis].start, second->box[axis].start);
    return 0;
}

void partitions_sort(struct tensor *tensor)
{
    sort_items(pieces_of(tensor), tensor->partitions, sizeof *pieces_of(tensor), corner_order);
}

bool partitions_check(const struct tensor *tensor, struct error *error)
{
    uint64_t covered = 0;
    uint64_t volume = 0;
    for (size_t i = 0; i < tensor->partitions; i++) {
        covered = MIN(covered + pieces_of(tensor)[i].elements, 2 * LIMIT_TENSOR_BYTES);
        volume = (volume + random_volume(tensor->shape, pieces_of(tensor)[i].box)) % PRIME;
    }
    if (covered < tensor->elements)
        return fail(error, ERROR_PARTITIONS,
                    "%s: the partitions of tensor %s leave a gap: they hold %" PRIu64 " of %" PRIu64
                    " elements; look for a missing shard, or save it again",
                    tensor->set->path, show(tensor->key).text, covered, tensor->elements);
    if (covered > tensor->elements || volume != random_volume(tensor->shape, NULL))
        return fail(error, ERROR_PARTITIONS,
                    "%s: the partitions of tensor %s overlap; " COPY_AGAIN ", or save it again",
                    tensor->set->path, show(tensor->key).text);
    return true;
}

/* How many of the piece's elements come before the index, and whether the index is one of them. */
static uint64_t count_before(const struct piece *piece, const int64_t *index, bool *inside)
{
    uint64_t before = 0;
    *inside = piece->elements != 0;
    for (int axis = 0; axis < piece->tensor->shape.rank; axis++) {
        struct extent extent = piece->box[axis];
        int64_t along = index[axis] - extent.start;
        before *= (uint64_t)extent.length;
        if (*inside)
            before += (uint64_t)MAX(MIN(along, extent.length), 0);
        *inside = *inside && along >= 0 && along < extent.length;
    }
    return before;
}

uint64_t partition_position(const struct piece *piece, uint64_t element)
{
    struct shape shape = piece->tensor->shape;
    uint64_t position = 0;
    uint64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        struct extent extent = piece->box[axis];
        position += ((uint64_t)extent.start + element % (uint64_t)extent.length) * stride;
        element /= (uint64_t)extent.length;
        stride *= (uint64_t)shape.dims[axis];
    }
    return position;
}

bool partition_is_contiguous(const struct piece *piece, uint64_t *end)
{
    *end = piece->elements;
    if (!piece->box || !piece->elements)
        return true;
    *end = partition_position(piece, piece->elements - 1) + 1;
    return *end - partition_position(piece, 0) == piece->elements;
}

/* A box is made of runs that are contiguous in the whole. Groups of them are evenly spaced. */
struct run_pattern {
    uint64_t length;
    uint64_t spacing;
    uint64_t group_elements;
};

static struct run_pattern pattern_of(const struct piece *piece)
{
    struct shape shape = piece->tensor->shape;
    struct run_pattern pattern = {1, 1, 1};
    int axis = shape.rank - 1;
    for (; axis >= 0 && pattern.length == pattern.spacing; axis--) {
        pattern.length *= (uint64_t)piece->box[axis].length;
        pattern.spacing *= (uint64_t)shape.dims[axis];
    }
    pattern.group_elements = pattern.length * (axis >= 0 ? (uint64_t)piece->box[axis].length : 1);
    return pattern;
}

uint64_t partition_run_length(const struct piece *piece)
{
    return pattern_of(piece).length;
}

/* Spreads elements `from` to `to` of the piece over `out`, which starts at element `first`. */
static void scatter(const struct piece *piece, uint64_t from, uint64_t to, const char *stored,
                    uint64_t first, char *out)
{
    struct run_pattern pattern = pattern_of(piece);
    size_t element_size = piece->tensor->element_size;
    while (from < to) {
        uint64_t group_end = MIN(to, from - from % pattern.group_elements + pattern.group_elements);
        uint64_t position = partition_position(piece, from) - first;
        for (uint64_t run = pattern.length - from % pattern.length; from < group_end;
             run = pattern.length) {
            run = MIN(run, group_end - from);
            memcpy(out + position * element_size, stored, run * element_size);
            stored += run * element_size;
            from += run;
            position += run + pattern.spacing - pattern.length;
        }
    }
}

bool partitions_read(const struct tensor *tensor, uint64_t first, size_t count, char *out,
                     enum verification verification, struct error *error)
{
    AUTO(buffer_free) struct buffer stored = {0};
    size_t element_size = tensor->element_size;
    int64_t first_index[LIMIT_RANK];
    int64_t last_index[LIMIT_RANK];
    shape_unravel(tensor->shape, first, first_index);
    shape_unravel(tensor->shape, first + count - 1, last_index);
    for (struct piece *piece = pieces_of(tensor); piece < pieces_of(tensor) + tensor->partitions;
         piece++) {
        bool inside;
        uint64_t from = count_before(piece, first_index, &inside);
        uint64_t to = count_before(piece, last_index, &inside);
        to += inside;
        if (from == to)
            continue;
        uint64_t start = partition_position(piece, from);
        bool in_one_run = partition_position(piece, to - 1) - start == to - 1 - from;
        char *into = in_one_run ? out + (start - first) * element_size
                                : buffer_room(&stored, (to - from) * element_size);
        if (!buffer_ok(&stored, error) ||
            !kind_of(piece)->read(piece, from, to - from, into, verification, error))
            return false;
        if (!in_one_run)
            scatter(piece, from, to, into, first, out);
    }
    return true;
}

struct piece *partition_holding(const struct tensor *tensor, uint64_t element, struct piece *likely,
                                uint64_t *within)
{
    *within = element;
    if (tensor->partitions == 1)
        return pieces_of(tensor);
    int64_t index[LIMIT_RANK];
    shape_unravel(tensor->shape, element, index);
    /* partitions_check has shown that one of them holds it. */
    for (size_t i = likely ? (size_t)(likely - pieces_of(tensor)) : 0;;
         i = (i + 1) % tensor->partitions) {
        bool inside;
        *within = count_before(&pieces_of(tensor)[i], index, &inside);
        if (inside)
            return &pieces_of(tensor)[i];
    }
}
