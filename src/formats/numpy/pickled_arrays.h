/* The arrays within an array of Python objects, which is what numpy.save makes of a dict of arrays
 * or a ragged list. The pickle is read as data, and nothing in it runs. */
#pragma once

#include "formats/pytorch/pickle.h"
#include "tensor/tensor_list.h"

/* Adds each under the keys and indexes that lead to it, below the scope unless that is empty. Sets
 * `*count` to how many there are. */
bool add_pickled_arrays(struct tensor_list *list, struct span scope, struct region pickle,
                        struct pickles *pickles, size_t *count, struct error *error);
