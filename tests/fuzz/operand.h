/* The models that a command is given, in a folder as folder.h describes it. */
#pragma once

#include "folder.h"
#include "model/model.h"

/* Opens a file or a checkpoint's prefix in the folder, as smtool does; "" is the folder itself.
 * NULL if the model or its list of tensors is refused. */
struct model *operand_open(struct folder *folder, const char *name);

/* `flags` are the folder's. With `are_one`, both were opened from the same file. */
typedef void pair_visitor(const struct model *a, const struct model *b, uint64_t flags,
                          bool are_one);

/* Writes the input as a folder, and visits its "model" with its "other", and then with itself. */
void operand_visit_pairs(struct span input, pair_visitor *visit);
