#include "tensor/packed.h"

#include "tensor/plain.h"
#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#define ELEMENTS_PER_STEP (64 * KIB)

struct packed {
    struct region region;
    unsigned bits;
};

static bool read_packed(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                        enum verification verification, struct error *error)
{
    const struct packed *packed = tensor->stored;
    const struct source *source = packed->region.source;
    unsigned bits = packed->bits;
    uint8_t stored[ELEMENTS_PER_STEP];
    if (verification != VERIFY_NEVER && !source_verify(source, error))
        return false;
    for (size_t done = 0, step; done < count; done += step) {
        step = MIN(count - done, ELEMENTS_PER_STEP);
        uint64_t start = (first + done) * bits;
        size_t size = divide_up(start % 8 + step * bits, 8);
        if (!source_read(source, packed->region.offset + start / 8, stored, size, error))
            return false;
        stored[size] = 0;
        for (size_t i = 0, bit = start % 8; i < step; i++, bit += bits) {
            uint16_t pair;
            memcpy(&pair, stored + bit / 8, sizeof pair);
            ((uint8_t *)out)[done + i] = (uint8_t)(pair >> bit % 8 & ((1 << bits) - 1));
        }
    }
    return true;
}

static struct region place_of_packed(const struct tensor *tensor)
{
    return ((const struct packed *)tensor->stored)->region;
}

bool store_packed(struct tensor_list *list, struct tensor *tensor, const struct source *source,
                  uint64_t offset, unsigned bits, struct error *error)
{
    static const struct storage storage = {.read = read_packed, .place = place_of_packed};
    struct region region = {source, offset, divide_up(tensor->elements * bits, 8)};
    if (tensor->fault)
        return true;
    if (region.size && !range_fits(offset, region.size, source->size))
        return reject_as_cut(list, tensor, region, error);
    struct packed *packed = ARENA_NEW(list->arena, struct packed, 1, error);
    if (!packed)
        return false;
    *packed = (struct packed){region, bits};
    tensor->stored = packed;
    tensor->storage = &storage;
    return true;
}

bool store_raw(struct tensor_list *list, struct tensor *tensor, struct region raw,
               struct error *error)
{
    unsigned bits = dtype_bits(tensor_dtype(tensor));
    char what[128];
    if (raw.size == packed_size(tensor))
        return bits < 8 ? store_packed(list, tensor, raw.source, raw.offset, bits, error)
                        : store_plainly(list, tensor, raw.source, raw.offset, false, error);
    snprintf(what, sizeof what,
             "has %" PRIu64 " bytes, but its shape needs %" PRIu64 "; " COPY_AGAIN, raw.size,
             packed_size(tensor));
    return tensor_list_reject(list, tensor, ERROR_DAMAGED, what, error);
}

/* Fills `size` bytes, which must take no more than ELEMENTS_PER_STEP elements. */
static bool pack_step(const struct tensor *tensor, uint64_t offset, uint8_t *out, size_t size,
                      struct error *error)
{
    unsigned bits = dtype_bits(tensor_dtype(tensor));
    uint64_t first = offset * 8 / bits;
    uint64_t past = MIN(divide_up((offset + size) * 8, bits), tensor->elements);
    uint8_t elements[ELEMENTS_PER_STEP];
    if (!tensor_read(tensor, first, elements, past - first, error))
        return false;
    memset(out, 0, size);
    for (uint64_t i = first; i < past; i++) {
        unsigned pair = (unsigned)elements[i - first] << i * bits % 8;
        uint64_t byte = i * bits / 8;
        if (byte >= offset)
            out[byte - offset] |= (uint8_t)pair;
        if (byte + 1 < offset + size)
            out[byte + 1 - offset] |= (uint8_t)(pair >> 8);
    }
    return true;
}

bool tensor_read_packed(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                        struct error *error)
{
    if (dtype_bits(tensor_dtype(tensor)) >= 8)
        return tensor_read(tensor, offset, out, size, error);
    const size_t step = ELEMENTS_PER_STEP / 8;
    for (size_t done = 0; done < size; done += step)
        if (!pack_step(tensor, offset + done, (uint8_t *)out + done, MIN(size - done, step), error))
            return false;
    return true;
}
