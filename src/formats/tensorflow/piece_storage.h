/* Tensors that are made of pieces. Shared by the readers of bundles, V1 files and graphs. */
#pragma once

#include "formats/tensorflow/piece.h"
#include "tensor/tensor_list.h"

/* As tensor_list_add, with room for that many pieces. A failure is left in the reader. */
struct tensor *pieces_add_tensor(struct tensor_list *list, struct span key, uint32_t dtype,
                                 struct shape shape, size_t piece_count, struct reader *reader);

bool is_made_of_pieces(const struct tensor *tensor);

/* Only a bundle says how large an element of an unknown type is. */
bool reject_unknown_dtype(struct tensor_list *list, struct tensor *tensor, struct error *error);

/* Fills in a piece's box and number of elements, or rejects the tensor. */
bool pieces_place(struct tensor_list *list, struct tensor *tensor, struct piece *piece,
                  const Tf__Slice *slice, struct error *error);

/* As tensor_list_finish, and checks the partitions. */
bool pieces_finish(struct tensor_list *list, struct error *error);

/* How the key of a variable ends in an object-based checkpoint. */
#define VARIABLE_SUFFIX "/.ATTRIBUTES/VARIABLE_VALUE"
