#include "model/tensor.h"

#include "base/crc32c.h"
#include "base/interrupt.h"
#include "model/partition.h"
#include "model/strings.h"

/* Stays in a core's own cache between being read, checksummed and used. */
#define CHUNK_SIZE (128 * KIB)

bool tensor_size(const struct tensor *tensor, uint64_t *size, struct error *error)
{
    struct string_totals totals = {tensor->elements * tensor->element_size};
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    if (!tensor->element_size && !strings_measure(tensor, &totals, error))
        return false;
    *size = totals.bytes;
    return true;
}

uint64_t tensor_cost(const struct tensor *tensor)
{
    uint64_t cost = 0;
    for (size_t i = 0; i < tensor->piece_count; i++)
        cost += piece_cost(&tensor->pieces[i]);
    return cost;
}

bool tensor_read_elements(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                          enum verification verification, struct error *error)
{
    if (tensor->piece_count == 1)
        return piece_read(tensor->pieces, first, count, out, verification, error);
    return partitions_read(tensor, first, count, out, verification, error);
}

bool tensor_read(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                 struct error *error)
{
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    if (!size)
        return true;
    size_t element_size = tensor->element_size;
    if (!element_size)
        return strings_read(tensor, offset, out, size, error);

    for (char *to = out; size;) {
        size_t skipped = offset % element_size;
        size_t step = skipped ? 0 : size - size % element_size;
        if (step) {
            if (!tensor_read_elements(tensor, offset / element_size, step / element_size, to,
                                      tensor->set->verification, error))
                return false;
        } else {
            char element[LARGEST_ELEMENT];
            if (!tensor_read_elements(tensor, offset / element_size, 1, element,
                                      tensor->set->verification, error))
                return false;
            step = MIN(size, element_size - skipped);
            memcpy(to, element + skipped, step);
        }
        to += step;
        offset += step;
        size -= step;
    }
    return true;
}

bool tensor_scan(const struct tensor *tensor, uint64_t offset, uint64_t size, chunk_visitor *visit,
                 void *context, struct error *error)
{
    AUTO(free_pointer) char *chunk = malloc(MIN(size + 1, CHUNK_SIZE));
    if (!chunk)
        return fail_memory(error);
    for (uint64_t end = offset + size; offset < end; offset += CHUNK_SIZE) {
        size_t step = MIN(end - offset, CHUNK_SIZE);
        if (!keep_going(error) || !tensor_read(tensor, offset, chunk, step, error))
            return false;
        visit(context, offset, chunk, step);
    }
    return true;
}

bool tensor_verify(const struct tensor *tensor, atomic_uint_least64_t *progress,
                   struct error *error)
{
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    for (size_t i = 0; i < tensor->piece_count; i++)
        if (!piece_verify(&tensor->pieces[i], progress, error))
            return false;
    return true;
}

bool tensor_indexed_crc32c(const struct tensor *tensor, uint32_t *crc)
{
    const struct tensor_set *set = tensor->set;
    size_t element_size = tensor->element_size;
    if (tensor->fault || set->origin != ORIGIN_BUNDLE || !element_size ||
        (set->big_endian && element_size > 1))
        return false;
    *crc = 0;
    for (size_t i = 0; i < tensor->piece_count; i++) {
        const struct piece *piece = &tensor->pieces[i];
        uint64_t end;
        if (!partition_is_contiguous(piece, &end))
            return false;
        *crc ^= crc32c_share(piece->crc, (tensor->elements - end) * element_size);
    }
    return true;
}

static void extend_crc(void *crc, uint64_t offset, const char *chunk, size_t size)
{
    *(uint32_t *)crc = crc32c(*(uint32_t *)crc, chunk, size);
}

/* A filled constant repeats its last element, perhaps for a terabyte. */
static bool count_repeats(const struct tensor *tensor, uint64_t *repeats, struct error *error)
{
    struct open_piece open;
    *repeats = 0;
    if (tensor->set->origin != ORIGIN_GRAPH || !tensor->element_size || !tensor->elements)
        return true;
    if (!piece_open(&open, tensor->pieces, error))
        return false;
    *repeats = tensor->elements - open.elements.count;
    return true;
}

static void *compute_crc(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor *tensor = subject;
    size_t element_size = tensor->element_size;
    uint32_t *crc = ARENA_NEW(arena, uint32_t, 1, error);
    uint64_t size;
    uint64_t repeats;
    if (!crc || !tensor_size(tensor, &size, error) || !count_repeats(tensor, &repeats, error) ||
        !tensor_scan(tensor, 0, size - repeats * element_size, extend_crc, crc, error))
        return NULL;
    if (repeats) {
        char last[LARGEST_ELEMENT];
        if (!tensor_read(tensor, size - element_size, last, element_size, error))
            return NULL;
        uint32_t tail = crc32c_repeat(crc32c(0, last, element_size), element_size, repeats);
        *crc = crc32c_join(*crc, tail, repeats * element_size);
    }
    return crc;
}

bool tensor_crc32c(const struct tensor *tensor, uint32_t *crc, struct error *error)
{
    if (tensor_indexed_crc32c(tensor, crc))
        return true;
    const uint32_t *computed = memo_get(tensor->set->memo, compute_crc, tensor, error);
    if (computed)
        *crc = *computed;
    return computed;
}
