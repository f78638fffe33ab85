/* Elements that are narrower than a byte and lie end to end, the first in the lowest bits. */
#pragma once

#include "tensor/tensor_list.h"

/* As store_plainly. Each element is read as a byte, with zeros above its `bits`. */
bool store_packed(struct tensor_list *list, struct tensor *tensor, const struct source *source,
                  uint64_t offset, unsigned bits, struct error *error);

/* How many bytes the elements take, where those that are narrower than one are packed. */
static inline uint64_t packed_size(const struct tensor *tensor)
{
    return divide_up(tensor->elements * dtype_bits(tensor_dtype(tensor)), 8);
}

/* Little-endian numbers of any width. The tensor gets a fault unless they fill the region. */
bool store_raw(struct tensor_list *list, struct tensor *tensor, struct region raw,
               struct error *error);

/* As tensor_read, but from those packed bytes. */
bool tensor_read_packed(const struct tensor *tensor, uint64_t offset, void *out, size_t size,
                        struct error *error);
