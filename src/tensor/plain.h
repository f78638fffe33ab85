/* The storages that most formats need. Each does nothing to a tensor that has a fault, and fails
 * only for lack of memory. Reading verifies the source's checksum, if it has one. */
#pragma once

#include "tensor/tensor_list.h"

/* Row-major elements, end to end from that offset. If the source ends too soon, the tensor gets the
 * fault "holds N of M bytes". */
bool store_plainly(struct tensor_list *list, struct tensor *tensor, const struct source *source,
                   uint64_t offset, bool big_endian, struct error *error);

/* Gives a tensor that fault, for a region that ends past its source. */
bool reject_as_cut(struct tensor_list *list, struct tensor *tensor, struct region needed,
                   struct error *error);

/* Strings, with a region for each element. The regions must outlive the set. */
void store_as_regions(struct tensor *tensor, const struct region *strings);
