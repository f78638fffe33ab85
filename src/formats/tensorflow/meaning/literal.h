/* TensorFlow's constants and attributes, read in place and spelled for computation.txt. */
#pragma once

#include "formats/tensorflow/elements.h"
#include "model/graph/literal.h"

/* A TensorProto whose elements have been located. */
struct literal {
    uint32_t dtype;
    struct shape shape;
    uint64_t count;
    struct elements elements; /* may be fewer; the last one repeats */
};

/* False with the reader sound if its type or shape leave its elements unknown. */
bool literal_open(struct literal *literal, struct wire tensor, struct arena *scratch);

/* The n-th string; empty if there is none. */
struct wire literal_string(const struct literal *literal, uint64_t n, struct reader *reader);

/* Goes through the items of an attribute's list, packed or not. Starts as {list}. */
struct attribute_list {
    struct wire rest;
    struct wire packed;
    uint32_t tag;
};

bool attribute_list_next(struct attribute_list *list, struct field *item);

/* A failure is left in the reader. */
void print_tensor_literal(struct buffer *out, struct wire tensor, struct arena *scratch);
void print_attribute_literal(struct buffer *out, struct wire value, struct arena *scratch);
