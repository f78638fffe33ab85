#include "formats/gguf/blocks.h"

#include "formats/gguf/decode.h"

#define ELEMENTS_PER_STEP 16384
#define BYTES_PER_STEP (32 * KIB) /* holds the blocks of so many elements */

/* The float16 numbers of a block, which lie side by side. */
struct halves {
    uint32_t dtype;
    uint8_t offset;
    uint8_t count;
};

/* The types that have nothing else wider than a byte. The others have fields that ggml reads both
 * as bytes and as words, so that it has no big-endian form of them. */
/* clang-format off */
static const struct halves swappable[] = {
    {DTYPE_Q4_0,   0,   1},
    {DTYPE_Q4_1,   0,   2},
    {DTYPE_Q8_0,   0,   1},
    {DTYPE_Q2_K,   80,  2},
    {DTYPE_Q3_K,   108, 1},
    {DTYPE_Q4_K,   0,   2},
    {DTYPE_Q5_K,   0,   2},
    {DTYPE_Q6_K,   208, 1},
    {DTYPE_IQ4_NL, 0,   1},
    {DTYPE_TQ1_0,  52,  1},
    {DTYPE_TQ2_0,  64,  1},
    {DTYPE_MXFP4,  0,   0},
    {DTYPE_NVFP4,  0,   0},
    {DTYPE_Q1_0,   0,   1},
};
/* clang-format on */

struct blocks {
    struct region region;
    struct dtype_block block;
    const struct halves *swapped; /* NULL in a little-endian file */
    int64_t size;
    struct tensor bytes; /* a vector of that size */
};

static bool load(const struct blocks *blocks, uint64_t first, size_t count, uint8_t *out,
                 enum verification verification, struct error *error)
{
    size_t size = blocks->block.bytes;
    const struct halves *swapped = blocks->swapped;
    if (!region_read(blocks->region, first * size, out, count * size, verification, error))
        return false;
    for (size_t i = 0; swapped && i < count; i++)
        dtype_swap_bytes(dtype_of(DTYPE_FLOAT16), out + i * size + swapped->offset,
                         swapped->count * sizeof(uint16_t));
    return true;
}

/* Reads values, or bytes if the tensor is the `bytes` of another. */
static bool read_elements(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                          enum verification verification, struct error *error)
{
    const struct blocks *blocks = tensor->stored;
    bool decodes = tensor != &blocks->bytes;
    size_t per_block = decodes ? blocks->block.elements : blocks->block.bytes;
    uint8_t bytes[BYTES_PER_STEP];
    _Alignas(64) float values[ELEMENTS_PER_STEP];
    const uint8_t *elements = decodes ? (const uint8_t *)values : bytes;
    size_t size = tensor->element_size;
    for (size_t done = 0; done < count;) {
        size_t skipped = (first + done) % per_block;
        size_t step = MIN(count - done, ELEMENTS_PER_STEP - skipped);
        size_t block_count = divide_up(skipped + step, per_block);
        if (!load(blocks, (first + done) / per_block, block_count, bytes, verification, error))
            return false;
        if (decodes)
            decode_blocks(tensor->dtype, bytes, block_count, values);
        memcpy((char *)out + done * size, elements + skipped * size, step * size);
        done += step;
    }
    return true;
}

static struct region place(const struct tensor *tensor)
{
    return ((const struct blocks *)tensor->stored)->region;
}

static uint64_t cost(const struct tensor *tensor)
{
    return place(tensor).size;
}

static const struct tensor *bytes_of(const struct tensor *tensor)
{
    return &((const struct blocks *)tensor->stored)->bytes;
}

static const struct halves *halves_of(uint32_t dtype)
{
    for (size_t i = 0; i < COUNT_OF(swappable); i++)
        if (swappable[i].dtype == dtype)
            return &swappable[i];
    return NULL;
}

bool store_blocks(struct tensor_list *list, struct tensor *tensor, struct region region,
                  bool is_big_endian, struct error *error)
{
    static const struct storage storage = {
        .read = read_elements, .cost = cost, .place = place, .blocks = bytes_of};
    const struct halves *swapped = is_big_endian ? halves_of(tensor->dtype) : NULL;
    if (is_big_endian && !swapped)
        return tensor_list_reject(list, tensor, ERROR_UNSUPPORTED,
                                  "is of a block type whose big-endian form is not settled; take "
                                  "a little-endian file",
                                  error);
    struct blocks *blocks = ARENA_NEW(list->arena, struct blocks, 1, error);
    if (!blocks)
        return false;
    *blocks = (struct blocks){.region = region,
                              .block = tensor_dtype(tensor)->block,
                              .swapped = swapped,
                              .size = (int64_t)region.size,
                              .bytes = {.key = tensor->key,
                                        .shape = {.dims = &blocks->size, .rank = 1},
                                        .elements = region.size,
                                        .set = tensor->set,
                                        .storage = &storage,
                                        .stored = blocks,
                                        .dtype = DTYPE_UINT8,
                                        .element_size = 1}};
    tensor->storage = &storage;
    tensor->stored = blocks;
    return true;
}
