/* A tensor's values as NumPy prints its .npy file. */
#pragma once

#include "tensor/tensor.h"
#include "view/people/screen.h"

/* Of more than 1000 elements it reads and prints only those at the edges, unless all are wanted.
 * The type must be one that NumPy has. */
bool print_array(struct buffer *out, const struct tensor *tensor, bool wants_all,
                 struct screen screen, struct error *error);
