/* From the entries of a header to tensors that can be read. */
#pragma once

#include "formats/gguf/header.h"
#include "model/problems.h"
#include "tensor/tensor_list.h"

/* Adds every tensor of one file, each with a storage or a fault, and reports what is odd about the
 * way in which they lie. */
bool gguf_add_tensors(struct tensor_list *list, const struct gguf_header *header,
                      struct problems *problems, struct error *error);
