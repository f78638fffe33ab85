/* Resolves the names in a TensorFlow graph. */
#pragma once

#include "formats/tensorflow/graph/stock_ops.h"
#include "model/graph/links.h"

/* As a graph reader's `links`. */
const struct links *tf_links(const struct meta_graph *graph, struct error *error);

/* For a name in the main graph, such as "split:1". An edge to NO_VERTEX has no `output`. */
struct edge links_find(const struct links *links, struct span tensor);

/* NULL if there is no such function. */
const struct body *links_function(const struct links *links, struct span name);

/* NULL for a custom op, a call of a function by its name, or what is no node. */
static inline const struct stock_op *stock_of(const struct vertex *vertex)
{
    return vertex->traits ? vertex->traits->own : NULL;
}
