#include "tensor/plain.h"

#include "base/escape.h"
#include "tensor/strings.h"

#include <inttypes.h>

struct plain {
    const struct source *source;
    uint64_t offset;
};

static struct region place_of_numbers(const struct tensor *tensor)
{
    const struct plain *plain = tensor->stored;
    return (struct region){plain->source, plain->offset, tensor->elements * tensor->element_size};
}

static bool read_little_endian(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                               enum verification verification, struct error *error)
{
    return region_read(place_of_numbers(tensor), first * tensor->element_size, out,
                       count * tensor->element_size, verification, error);
}

static bool read_big_endian(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                            enum verification verification, struct error *error)
{
    if (!read_little_endian(tensor, first, count, out, verification, error))
        return false;
    dtype_swap_bytes(tensor_dtype(tensor), out, count * tensor->element_size);
    return true;
}

bool reject_as_cut(struct tensor_list *list, struct tensor *tensor, struct region needed,
                   struct error *error)
{
    error_set(error, ERROR_SHORT_SHARD,
              "%s holds %" PRIu64 " of %" PRIu64 " bytes that tensor %s needs; if it is being "
              "copied, wait and open it again; or " COPY_AGAIN,
              needed.source->path, needed.source->size,
              MAX(needed.offset + needed.size, needed.offset), show(tensor->key).text);
    return (tensor->fault = arena_fault(list->arena, error));
}

bool store_plainly(struct tensor_list *list, struct tensor *tensor, const struct source *source,
                   uint64_t offset, bool big_endian, struct error *error)
{
    static const struct storage little = {.read = read_little_endian, .place = place_of_numbers};
    static const struct storage big = {.read = read_big_endian, .place = place_of_numbers};
    uint64_t size = tensor->elements * tensor->element_size;
    if (tensor->fault || !tensor->element_size)
        return true;
    if (size && !range_fits(offset, size, source->size))
        return reject_as_cut(list, tensor, (struct region){source, offset, size}, error);
    struct plain *plain = ARENA_NEW(list->arena, struct plain, 1, error);
    if (!plain)
        return false;
    *plain = (struct plain){source, offset};
    tensor->stored = plain;
    tensor->storage = big_endian ? &big : &little;
    return true;
}

static struct region place_of_strings(const struct tensor *tensor)
{
    return tensor->elements ? *(const struct region *)tensor->stored : (struct region){0};
}

static bool measure_regions(const struct tensor *tensor, struct string_totals *totals,
                            struct error *error)
{
    const struct region *strings = tensor->stored;
    for (uint64_t i = 0; i < tensor->elements; i++) {
        totals->bytes += strings[i].size;
        totals->longest = MAX(totals->longest, strings[i].size);
    }
    return true;
}

static bool seek_region(struct string_reader *strings, uint64_t element, struct error *error)
{
    strings->string = ((const struct region *)strings->tensor->stored)[element];
    return !strings->string.source || strings->tensor->set->verification == VERIFY_NEVER ||
           source_verify(strings->string.source, error);
}

void store_as_regions(struct tensor *tensor, const struct region *strings)
{
    static const struct storage regions = {
        .place = place_of_strings, .measure_strings = measure_regions, .seek_string = seek_region};
    tensor->stored = (void *)strings;
    tensor->storage = &regions;
}
