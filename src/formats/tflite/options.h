/* The options of TFLite's built-in ops, each a table in a union. */
#pragma once

#include "formats/tflite/flatbuffer.h"

struct op_options {
    struct flat_table table;
    const struct option_field *fields; /* ends in one without a name */
};

struct op_options op_options_of(struct flat_table op);

/* Appends those that are not at their defaults, as " key=value". Returns false if the table has a
 * field that came with a later TFLite. */
bool print_options(struct buffer *out, struct op_options options);

/* 0 if the op has no such option. */
int64_t option_number(struct op_options options, const char *name);

/* Of 32-bit integers. Empty if the op has no such option. */
struct flat_vector option_list(struct op_options options, const char *name);

/* The name of the activation that is fused into the op, or NULL. */
const char *option_activation(struct op_options options);

/* Visits the subgraphs that the options name, as "cond" and "body". Start with position 0. */
bool next_subgraph(struct op_options options, size_t *position, struct span *label,
                   uint32_t *number);
