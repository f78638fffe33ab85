/* Strings that are found by stepping from each to the next. The first use goes through them all and
 * notes where some start, so memory stays small and any string is a few steps away. */
#pragma once

#include "io/reader.h"
#include "tensor/tensor_list.h"

/* Finds the string that `*at` stands for, within the region, and moves on. It returns false only if
 * it has failed the reader. */
typedef bool string_step(struct reader *reader, struct region region, uint64_t *at,
                         struct region *string);

/* `*at` starts as the region's offset. */
bool store_as_chain(struct tensor_list *list, struct tensor *tensor, struct region region,
                    string_step *step, struct error *error);
