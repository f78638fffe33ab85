/* Cuts a tensor into sections, for threads, and those into blocks, for the cache. */
#pragma once

#include "tensor/tensor.h"

#define NUMBERS_PER_BLOCK 2048 /* what a core's first cache holds with ease */
#define MOST_SECTIONS 4096

/* A tensor is cut into sections by its number of elements alone, so a result that is put together
 * from those of the sections depends neither on threads nor on how the tensor is stored. */
struct sections {
    uint64_t elements;
    uint64_t length; /* of each but the last */
    size_t count;
};

struct sections sections_of(const struct tensor *tensor);

static inline uint64_t section_length(const struct sections *sections, size_t section)
{
    return MIN(sections->length, sections->elements - section * sections->length);
}

/* A figure in the memo takes 200 bytes. In a set of very many tensors, that of a small one is
 * better worked out again, from one read. */
static inline bool is_worth_remembering(const struct tensor *tensor)
{
    return tensor->set->count <= 50000 || tensor_cost(tensor) > 128 * KIB;
}

struct number_block {
    const struct dtype *dtype;
    const char *stored; /* aligned */
    uint64_t first;     /* the number of its first element in the tensor */
    size_t count;       /* NUMBERS_PER_BLOCK at most */
    const struct tensor *tensor;
};

/* How many elements of that size to read at a time, of `wanted`. */
static inline size_t chunk_length(size_t element_size, uint64_t wanted)
{
    return MIN(MAX(CHUNK_BYTES / element_size, 1), wanted);
}

/* The block that starts `at` elements into a chunk, which holds `count` from `first` on. */
static inline struct number_block block_in_chunk(const struct tensor *tensor, const char *chunk,
                                                 uint64_t first, size_t count, size_t at)
{
    return (struct number_block){tensor_dtype(tensor), chunk + at * tensor->element_size,
                                 first + at, MIN(count - at, NUMBERS_PER_BLOCK), tensor};
}

typedef void block_visitor(void *context, const struct number_block *block);

/* Visits one section of a tensor of numbers, in order. */
bool numbers_scan(const struct tensor *tensor, const struct sections *sections, size_t section,
                  block_visitor *visit, void *context, struct error *error);
