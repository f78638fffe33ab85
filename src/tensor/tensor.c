#include "tensor/tensor.h"

#include "base/crc32c.h"
#include "base/escape.h"
#include "base/interrupt.h"
#include "tensor/strings.h"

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
    if (tensor->fault)
        return 0;
    return tensor->storage->cost ? tensor->storage->cost(tensor)
                                 : tensor->elements * MAX(tensor->element_size, 1);
}

static bool read_bytes(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                       enum verification verification, struct error *error)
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
                                      verification, error))
                return false;
        } else {
            char element[LARGEST_ELEMENT];
            if (!tensor_read_elements(tensor, offset / element_size, 1, element, verification,
                                      error))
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

bool tensor_read(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                 struct error *error)
{
    return read_bytes(tensor, offset, out, size, tensor->set->verification, error);
}

bool tensor_scan(const struct tensor *tensor, uint64_t offset, uint64_t size, chunk_visitor *visit,
                 void *context, struct error *error)
{
    struct chunk_room chunk;
    enum verification verification = tensor->set->verification;
    if (verification == VERIFY_SMALL_FIRST)
        verification = VERIFY_AS_READ;
    for (uint64_t end = offset + size; offset < end; offset += CHUNK_BYTES) {
        size_t step = MIN(end - offset, CHUNK_BYTES);
        if (!keep_going(error) ||
            !read_bytes(tensor, offset, chunk.bytes, step, verification, error))
            return false;
        visit(context, offset, chunk.bytes, step);
    }
    return true;
}

bool tensor_blame(const struct tensor *tensor, struct error *error)
{
    error_prefix(error, "tensor %s " BEFORE_CAUSE, show(tensor->key).text);
    return false;
}

static void pass_over(void *context, uint64_t offset, const char *chunk, size_t size)
{
}

struct region tensor_place(const struct tensor *tensor)
{
    return !tensor->fault && tensor->storage->place ? tensor->storage->place(tensor)
                                                    : (struct region){0};
}

static bool read_through(const struct tensor *tensor, struct error *error)
{
    uint64_t size;
    return tensor_size(tensor, &size, error) &&
           tensor_scan(tensor, 0, size, pass_over, NULL, error);
}

bool tensor_verify(const struct tensor *tensor, atomic_uint_least64_t *progress,
                   struct error *error)
{
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    if (tensor->storage->verify)
        return tensor->storage->verify(tensor, progress, error);
    if (!read_through(tensor, error))
        return tensor_blame(tensor, error);
    if (progress)
        *progress += tensor_cost(tensor);
    return true;
}

const char *tensor_file(const struct tensor *tensor)
{
    const struct source *source = tensor_place(tensor).source;
    return source ? source->path : tensor->set->path;
}

bool tensor_has_checksum(const struct tensor *tensor)
{
    if (!tensor->fault && tensor->storage->has_checksum)
        return tensor->storage->has_checksum(tensor);
    const struct source *source = tensor_place(tensor).source;
    return source && source->checksum;
}

bool tensor_indexed_crc32c(const struct tensor *tensor, uint32_t *crc)
{
    return !tensor->fault && tensor->storage->stored_crc32c &&
           tensor->storage->stored_crc32c(tensor, crc);
}

static void extend_crc(void *crc, uint64_t offset, const char *chunk, size_t size)
{
    *(uint32_t *)crc = crc32c(*(uint32_t *)crc, chunk, size);
}

bool tensor_count_repeats(const struct tensor *tensor, uint64_t *repeats, struct error *error)
{
    *repeats = 0;
    return !tensor->storage->count_repeats || !tensor->element_size || !tensor->elements ||
           tensor->storage->count_repeats(tensor, repeats, error);
}

static void *compute_crc(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor *tensor = subject;
    size_t element_size = tensor->element_size;
    uint32_t *crc = ARENA_NEW(arena, uint32_t, 1, error);
    uint64_t size;
    uint64_t repeats;
    if (!crc || !tensor_size(tensor, &size, error) ||
        !tensor_count_repeats(tensor, &repeats, error) ||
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
    const uint32_t *computed =
        memo_get(tensor->set->memo, compute_crc, tensor_as_stored(tensor), error);
    if (computed)
        *crc = *computed;
    return computed;
}
