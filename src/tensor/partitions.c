#include "tensor/partitions.h"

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
static uint64_t random_volume(struct shape shape, const struct interval *box)
{
    unsigned __int128 volume = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t start = box ? box[axis].start : 0;
        int64_t end = box ? start + box[axis].length : shape.dims[axis];
        volume = volume * (random_at(axis, end) + PRIME - random_at(axis, start)) % PRIME;
    }
    return (uint64_t)volume;
}

static void *partition_at(const struct partition_kind *kind, const struct tensor *tensor,
                          size_t number)
{
    return (char *)tensor->stored + number * kind->size;
}

static const struct interval *box_of(const void *partition)
{
    return *(const struct interval *const *)partition;
}

uint64_t box_elements(struct shape shape, const struct interval *box)
{
    uint64_t elements = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        elements *= (uint64_t)(box ? box[axis].length : shape.dims[axis]);
    return elements;
}

static bool check_cover(const struct partition_kind *kind, const struct tensor *tensor,
                        struct error *error)
{
    uint64_t covered = 0;
    uint64_t volume = 0;
    for (size_t i = 0; i < tensor->partitions; i++) {
        const struct interval *box = box_of(partition_at(kind, tensor, i));
        covered = MIN(covered + box_elements(tensor->shape, box), 2 * LIMIT_TENSOR_BYTES);
        volume = (volume + random_volume(tensor->shape, box)) % PRIME;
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

int box_corner_order(int rank, const struct interval *a, const struct interval *b)
{
    for (int axis = 0; axis < rank; axis++)
        if (a[axis].start != b[axis].start)
            return ORDER(a[axis].start, b[axis].start);
    return 0;
}

static int corner_order(const void *a, const void *b, void *shape)
{
    return box_corner_order(((const struct shape *)shape)->rank, box_of(a), box_of(b));
}

bool partitions_arrange(const struct partition_kind *kind, struct tensor *tensor,
                        struct error *error)
{
    if (!check_cover(kind, tensor, error))
        return false;
    if (tensor->partitions > 1)
        qsort_r(tensor->stored, tensor->partitions, kind->size, corner_order, &tensor->shape);
    return true;
}

/* How many of the box's elements come before the index, and whether the index is one of them. */
static uint64_t count_before(struct shape shape, const struct interval *box, const int64_t *index,
                             bool *inside)
{
    uint64_t before = 0;
    *inside = true;
    for (int axis = 0; axis < shape.rank; axis++) {
        struct interval interval = box[axis];
        int64_t along = index[axis] - interval.start;
        before *= (uint64_t)interval.length;
        if (*inside)
            before += (uint64_t)MAX(MIN(along, interval.length), 0);
        *inside = *inside && along >= 0 && along < interval.length;
    }
    return before;
}

uint64_t box_position(struct shape shape, const struct interval *box, uint64_t element)
{
    uint64_t position = 0;
    uint64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        struct interval interval = box[axis];
        position += ((uint64_t)interval.start + element % (uint64_t)interval.length) * stride;
        element /= (uint64_t)interval.length;
        stride *= (uint64_t)shape.dims[axis];
    }
    return position;
}

bool box_is_contiguous(struct shape shape, const struct interval *box, uint64_t *end)
{
    uint64_t elements = box_elements(shape, box);
    *end = elements;
    if (!box || !elements)
        return true;
    *end = box_position(shape, box, elements - 1) + 1;
    return *end - box_position(shape, box, 0) == elements;
}

/* A box is made of runs that are contiguous in the whole. Groups of them are evenly spaced. */
struct run_pattern {
    uint64_t length;
    uint64_t spacing;
    uint64_t group_elements;
};

static struct run_pattern pattern_of(struct shape shape, const struct interval *box)
{
    struct run_pattern pattern = {1, 1, 1};
    int axis = shape.rank - 1;
    for (; axis >= 0 && pattern.length == pattern.spacing; axis--) {
        pattern.length *= (uint64_t)box[axis].length;
        pattern.spacing *= (uint64_t)shape.dims[axis];
    }
    pattern.group_elements = pattern.length * (axis >= 0 ? (uint64_t)box[axis].length : 1);
    return pattern;
}

uint64_t box_run_length(struct shape shape, const struct interval *box)
{
    return pattern_of(shape, box).length;
}

/* Spreads elements `from` to `to` of the box over `out`, which starts at element `first`. */
static void scatter(const struct tensor *tensor, const struct interval *box, uint64_t from,
                    uint64_t to, const char *stored, uint64_t first, char *out)
{
    struct run_pattern pattern = pattern_of(tensor->shape, box);
    size_t element_size = tensor->element_size;
    while (from < to) {
        uint64_t group_end = MIN(to, from - from % pattern.group_elements + pattern.group_elements);
        uint64_t position = box_position(tensor->shape, box, from) - first;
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

bool partitions_read(const struct partition_kind *kind, const struct tensor *tensor, uint64_t first,
                     size_t count, char *out, enum verification verification, struct error *error)
{
    if (tensor->partitions == 1)
        return kind->read(tensor->stored, first, count, out, verification, error);
    AUTO(buffer_free) struct buffer stored = {0};
    struct shape shape = tensor->shape;
    size_t element_size = tensor->element_size;
    int64_t first_index[LIMIT_RANK];
    int64_t last_index[LIMIT_RANK];
    shape_unravel(shape, first, first_index);
    shape_unravel(shape, first + count - 1, last_index);
    for (size_t i = 0; i < tensor->partitions; i++) {
        void *partition = partition_at(kind, tensor, i);
        const struct interval *box = box_of(partition);
        if (box[0].start > last_index[0])
            break;
        if (box[0].start + box[0].length <= first_index[0])
            continue;
        bool inside;
        uint64_t from = count_before(shape, box, first_index, &inside);
        uint64_t to = count_before(shape, box, last_index, &inside);
        to += inside;
        if (from == to)
            continue;
        uint64_t start = box_position(shape, box, from);
        bool in_one_run = box_position(shape, box, to - 1) - start == to - 1 - from;
        char *into = in_one_run ? out + (start - first) * element_size
                                : buffer_room(&stored, (to - from) * element_size);
        if (!buffer_ok(&stored, error) ||
            !kind->read(partition, from, to - from, into, verification, error))
            return false;
        if (!in_one_run)
            scatter(tensor, box, from, to, into, first, out);
    }
    return true;
}

size_t partition_holding(const struct partition_kind *kind, const struct tensor *tensor,
                         uint64_t element, size_t likely, uint64_t *within)
{
    *within = element;
    if (tensor->partitions == 1)
        return 0;
    int64_t index[LIMIT_RANK];
    shape_unravel(tensor->shape, element, index);
    /* partitions_arrange has shown that one of them holds it. */
    for (size_t i = likely;; i = (i + 1) % tensor->partitions) {
        bool inside;
        const struct interval *box = box_of(partition_at(kind, tensor, i));
        *within = count_before(tensor->shape, box, index, &inside);
        if (inside)
            return i;
    }
}
