/* Cuts a tensor into sections, for threads, and those into blocks, for the cache. */
#pragma once

#include "model/tensor.h"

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

struct number_block {
    const struct dtype *dtype;
    const char *stored; /* aligned */
    uint64_t first;     /* the number of its first element in the tensor */
    size_t count;       /* NUMBERS_PER_BLOCK at most */
};

typedef void block_visitor(void *context, const struct number_block *block);

/* Visits one section of a tensor of real numbers, in order. */
bool numbers_scan(const struct tensor *tensor, const struct sections *sections, size_t section,
                  block_visitor *visit, void *context, struct error *error);
