/* The type and shape of a node's first output. Without a registry of ops, its attributes are all
 * that there is to go by. */
#pragma once

#include "formats/tensorflow/graph/nodes.h"

static inline bool node_is_placeholder(const struct graph_node *node)
{
    return span_starts_with(node->op->name, "Placeholder");
}

/* DTYPE_INVALID, or an unknown shape, if they do not tell. */
uint32_t node_dtype(const struct graph_node *node, struct reader *reader);
struct shape node_shape(const struct graph_nodes *nodes, const struct graph_node *node,
                        struct reader *reader, struct arena *arena);

/* A session bundle's signatures give names alone. This completes them, while the model is opened.
 */
bool type_signatures_from_nodes(const struct meta_graph *graph, struct arena *arena,
                                struct error *error);
