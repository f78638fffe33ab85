/* What someone who mistyped a name may have meant. */
#pragma once

#include "base/buffer.h"
#include "model/names/tensor_paths.h"

/* Appends the few paths that are most like it, as "a, b or c". */
void print_nearest(struct buffer *out, struct span wanted, const struct tensor_paths *paths);
