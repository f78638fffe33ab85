/* Finds vertices and functions by the names that a TensorFlow graph gives them. */
#pragma once

#include "formats/tensorflow/graph/stock_ops.h"
#include "model/graph/links.h"

struct named_number {
    struct span name;
    uint32_t number;
};

struct body_names {
    struct named_number *vertices; /* nodes and arguments */
    struct named_number *results;  /* numbered from 0 */
};

/* The links' own. Each array is sorted by name. */
struct graph_names {
    struct body_names *of_body;
    struct named_number *functions; /* the numbers are those of bodies */
};

struct body_names *names_of(const struct links *links, const struct body *body);

/* NO_VERTEX if none has the name. */
uint32_t number_of(struct span name, const struct named_number *items, size_t count);

/* `user` is the node that has the name for an input, or 0. */
uint32_t find_vertex(const struct links *links, const struct body *body, uint32_t user,
                     struct span name);

/* What follows the node in "node:1", or in a function in "node:output:1". */
struct output_reference {
    struct span name; /* empty if it has none */
    uint32_t index;
};

struct output_reference parse_output(struct span input);

/* For a name in the main graph, such as "split:1". An edge to NO_VERTEX has no `output`. */
struct edge links_find(const struct links *links, struct span tensor);

/* NULL if there is no such function. */
const struct body *links_function(const struct links *links, struct span name);

/* NULL for a custom op, a call of a function by its name, or what is no node. */
static inline const struct stock_op *stock_of(const struct vertex *vertex)
{
    return vertex->traits ? vertex->traits->own : NULL;
}
