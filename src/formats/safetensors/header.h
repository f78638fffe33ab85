/* A safetensors file is the size of its header in 8 bytes, the header, and the data. The header is
 * JSON: {"__metadata__": {...}, "KEY": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}} */
#pragma once

#include "model/problems.h"
#include "tensor/tensor_list.h"

#include <jansson.h>

#define HEADER_START sizeof(uint64_t)

/* Adds the file's tensors, its metadata, and what is wrong with it but with none of its tensors. If
 * it fails, the tensors that the header has before the damage are listed. */
bool safetensors_load(const struct source *source, struct tensor_list *list, json_t *metadata,
                      struct problems *problems, struct error *error);
