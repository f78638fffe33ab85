#include "tensor/slice.h"

#include "base/interrupt.h"
#include "tensor/strings.h"

#define WIDEST_GAP (2 * KIB) /* that is read through, since another read would cost more */

struct slice {
    const struct tensor *whole;
    uint64_t first;
    const struct slice_axis *axes; /* those that could be joined are; there is at least one */
    int rank;
};

static uint64_t element_in_whole(const struct slice *slice, uint64_t element)
{
    uint64_t found = slice->first;
    for (int axis = slice->rank - 1; axis >= 0; axis--) {
        uint64_t length = (uint64_t)slice->axes[axis].length;
        found += element % length * (uint64_t)slice->axes[axis].stride;
        element /= length;
    }
    return found;
}

/* Elements that lie `stride` apart, from `first` on. Returns how many it has read, or 0. */
static size_t read_run(const struct tensor *whole, uint64_t first, int64_t stride, size_t count,
                       char *out, enum verification verification, struct error *error)
{
    size_t size = whole->element_size;
    uint64_t distance = (uint64_t)llabs(stride);
    if (stride != 1)
        count = distance * size > WIDEST_GAP ? 1 : MIN(count, CHUNK_BYTES / size / distance);
    if (stride == 1 || count == 1)
        return tensor_read_elements(whole, first, count, out, verification, error) ? count : 0;

    struct chunk_room chunk;
    uint64_t reach = (count - 1) * distance;
    uint64_t lowest = stride < 0 ? first - reach : first;
    if (!tensor_read_elements(whole, lowest, reach + 1, chunk.bytes, verification, error))
        return 0;
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * size, chunk.bytes + (first - lowest + i * (uint64_t)stride) * size, size);
    return count;
}

static bool read_slice(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                       enum verification verification, struct error *error)
{
    const struct slice *slice = tensor->stored;
    struct slice_axis inner = slice->axes[slice->rank - 1];
    for (size_t done = 0; done < count;) {
        uint64_t element = first + done;
        uint64_t left_in_row = (uint64_t)inner.length - element % (uint64_t)inner.length;
        size_t read = read_run(slice->whole, element_in_whole(slice, element), inner.stride,
                               MIN(count - done, left_in_row),
                               (char *)out + done * tensor->element_size, verification, error);
        if (!read || !keep_going(error))
            return false;
        done += read;
    }
    return true;
}

static void free_cursor(void *cursor)
{
    string_reader_free(cursor);
    free(cursor);
}

static bool seek_in_slice(struct string_reader *strings, uint64_t element, struct error *error)
{
    const struct slice *slice = strings->tensor->stored;
    if (!strings->cursor)
        strings->cursor = calloc(1, sizeof(struct string_reader));
    struct string_reader *of_whole = strings->cursor;
    if (!of_whole)
        return fail_memory(error);
    of_whole->tensor = slice->whole;
    if (!string_seek(of_whole, element_in_whole(slice, element), error))
        return false;
    strings->string = of_whole->string;
    return true;
}

static bool measure_slice(const struct tensor *tensor, struct string_totals *totals,
                          struct error *error)
{
    AUTO(string_reader_free) struct string_reader strings = {.tensor = tensor};
    for (uint64_t i = 0; i < tensor->elements; i++) {
        if (!string_seek(&strings, i, error))
            return false;
        totals->bytes += strings.string.size;
        totals->longest = MAX(totals->longest, strings.string.size);
    }
    return true;
}

/* Whole rows are then read at once. Returns how many axes are left. */
static int join_axes(struct slice_axis *joined, const struct slice_axis *axes, int rank)
{
    int count = 1;
    joined[0] = (struct slice_axis){.length = 1, .stride = 1};
    for (int axis = 0; axis < rank; axis++) {
        struct slice_axis next = axes[axis];
        struct slice_axis *last = &joined[count - 1];
        if (next.length == 1)
            continue;
        if (last->length == 1 || last->stride == next.length * next.stride)
            *last =
                (struct slice_axis){.length = last->length * next.length, .stride = next.stride};
        else
            joined[count++] = next;
    }
    return count;
}

const struct tensor *tensor_slice(const struct tensor *whole, uint64_t first,
                                  const struct slice_axis *axes, int rank, struct arena *arena,
                                  struct error *error)
{
    static const struct storage storage = {.read = read_slice,
                                           .measure_strings = measure_slice,
                                           .seek_string = seek_in_slice,
                                           .free_cursor = free_cursor};
    struct tensor *tensor = ARENA_NEW(arena, struct tensor, 1, error);
    struct slice *slice = ARENA_NEW(arena, struct slice, 1, error);
    struct slice_axis *joined = ARENA_NEW(arena, struct slice_axis, (size_t)rank + 1, error);
    int64_t *dims = ARENA_NEW(arena, int64_t, (size_t)rank, error);
    if (!tensor || !slice || !joined || !dims)
        return NULL;
    *slice = (struct slice){.whole = whole, .first = first, .axes = joined};
    *tensor = (struct tensor){.key = whole->key,
                              .shape = {.dims = dims, .rank = rank},
                              .elements = 1,
                              .set = whole->set,
                              .fault = whole->fault,
                              .storage = &storage,
                              .stored = slice,
                              .dtype = whole->dtype,
                              .element_size = whole->element_size};
    for (int axis = 0; axis < rank; axis++) {
        dims[axis] = axes[axis].length;
        tensor->elements *= (uint64_t)dims[axis];
    }
    if (tensor->elements)
        slice->rank = join_axes(joined, axes, rank);
    return tensor;
}
