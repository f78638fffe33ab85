/* What TensorFlow's op registry says of its ops. scripts/refresh-ops writes the table. */
#pragma once

#include "base/span.h"

enum access {
    ACCESS_NONE,
    ACCESS_FILE,
    ACCESS_FILE_IF_NAMED, /* its target may be empty, or a stream */
    ACCESS_CHECKPOINT,    /* every saver has these */
    ACCESS_NETWORK,
};

struct stock_op {
    const char *name;
    /* Attributes that go without saying: "T" follows from the inputs, and "axis=0" is a default. */
    const char *usual_attributes;
    const char *outputs; /* their names, if there are several; a "*" follows that of a list */
    bool has_effect;     /* it is stateful, or changes an input */
    enum access access;
    unsigned target_input; /* one more than the number of the input that names what it accesses */
    const char *target_attribute;
};

/* The TensorFlow that the table comes from. */
extern const char stock_release[];
extern const int stock_graph_version;

/* NULL for a custom op. */
const struct stock_op *stock_op(struct span name);

/* `text` is "key=value", spelled as in computation.txt. */
bool is_usual_attribute(const struct stock_op *op, struct span key, struct span text);

/* The main graph numbers an op's outputs, where a function names them. This gives the name, and
 * changes the number to one within that output. Empty if it cannot tell. */
struct span stock_output_name(const struct stock_op *op, uint32_t *number);

/* The package that a custom op belongs to, if its name tells; else NULL. */
const char *package_of_op(struct span name);
