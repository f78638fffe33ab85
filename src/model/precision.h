/* What the constants of a converted model are for, and how precise they are. */
#pragma once

#include "model/format.h"

/* For a format's `label`. Floats and quantized numbers stay weights. Shapes, axes, strings and the
 * scales of other tensors do not. */
bool label_constants(const struct model *model, const struct tensor_set *set,
                     struct tensor_label *labels, struct arena *arena, struct error *error);

/* A bit for each enum dtype_id. */
typedef uint64_t dtype_set;

static inline dtype_set dtype_bit(uint32_t dtype)
{
    _Static_assert(DTYPE_COUNT <= 64, "a set has a bit for each type");
    return dtype < DTYPE_COUNT ? (dtype_set)1 << dtype : 0;
}

/* Appends "uint8 and int8". */
void print_dtypes(struct buffer *out, dtype_set dtypes);

/* Those of quantized weights, less the wide integers that biases are kept in. */
dtype_set quantized_dtypes(const struct tensor_set *set);

/* For a model that is not quantized: "float", or the narrow type that most of its floats have. */
const char *float_precision(const struct tensor_set *set);
