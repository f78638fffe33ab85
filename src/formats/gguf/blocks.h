/* The storage of a tensor of a block type. */
#pragma once

#include "tensor/tensor_list.h"

/* The region lies within its source, and has the size of the tensor's blocks. The tensor gets a
 * fault if the byte order of its type is not settled. Fails only for lack of memory. */
bool store_blocks(struct tensor_list *list, struct tensor *tensor, struct region region,
                  bool is_big_endian, struct error *error);
