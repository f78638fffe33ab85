/* For storages that are built on others. An inner tensor is a flat array that holds part of a
 * tensor, such as its packed bytes or its indexes. It is in no list, and goes by the key of its
 * owner. */
#pragma once

#include "tensor/tensor_list.h"

/* For numbers. The caller gives it a storage or a fault. */
struct tensor *inner_new(struct tensor_list *list, const struct tensor *owner, uint32_t dtype,
                         uint64_t elements, struct error *error);

/* The same, with its elements end to end from that offset. */
struct tensor *inner_plain(struct tensor_list *list, const struct tensor *owner, uint32_t dtype,
                           uint64_t elements, const struct source *source, uint64_t offset,
                           struct error *error);
