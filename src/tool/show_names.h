/* Finds the tensor that an operand of smtool show means. */
#pragma once

#include "model/model.h"

#define DEQUANTIZED "dequantized/"

struct named_tensor {
    const struct tensor *tensor;
    struct span name;
    struct span subscript; /* the rest of the operand */
};

/* By its path, its key or its name, or by one of its files in the tree. A name may itself have
 * brackets. If there is none, the error gives the nearest names. */
bool find_named_tensor(struct named_tensor *found, const struct model *model, struct span operand,
                       struct arena *arena, struct error *error);
