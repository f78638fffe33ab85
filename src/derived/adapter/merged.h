/* One weight with its part of an adapter merged. */
#pragma once

#include "derived/adapter/factor.h"

/* DoRA scales each output of the sum to a length that it has learned. */
struct lengths {
    const struct tensor *tensor; /* NULL for plain LoRA */
    bool are_of_columns;
};

/* The result has the type of the base, whose elements are as many as the product's. */
const struct tensor *merged_weight(const struct tensor *base, struct product product,
                                   struct lengths lengths, struct arena *arena,
                                   struct error *error);

/* The base plus a multiple of another tensor of its shape. */
const struct tensor *merged_bias(const struct tensor *base, const struct tensor *addend,
                                 float scale, struct arena *arena, struct error *error);
