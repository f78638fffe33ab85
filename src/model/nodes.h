/* The nodes of a meta graph and of its functions: their names and ops, and where each lies. */
#pragma once

#include "model/meta_graph.h"

struct graph_op {
    struct span name;
    uint64_t count;
};

struct graph_node {
    struct span name;
    const struct graph_op *op;
    uint64_t offset; /* of its NodeDef in the graph's source */
    uint32_t size;
    uint32_t body; /* 0 in the main graph, else one more than its function's number */
};

struct graph_function {
    struct span name;
    struct region signature;
};

struct graph_nodes {
    const struct source *source;
    const struct graph_node *nodes; /* in stored order: the main graph's, then each function's */
    size_t count;
    size_t main_count;
    const struct graph_function *functions;
    size_t function_count;
    const struct graph_op *const *ops; /* by name */
    size_t op_count;
    uint64_t producer;         /* the GraphDef's version */
    const struct fault *fault; /* set if damage has kept nodes from these lists */
};

/* Scans the graph on first use. */
const struct graph_nodes *graph_nodes(const struct meta_graph *graph, struct error *error);

/* The same, but fails unless every node could be read. */
const struct graph_nodes *graph_nodes_whole(const struct meta_graph *graph, struct error *error);

/* The name of its function; empty in the main graph. */
static inline struct span node_function(const struct graph_nodes *nodes,
                                        const struct graph_node *node)
{
    return node->body ? nodes->functions[node->body - 1].name : SPAN("");
}

/* By the names that TF2 gives those. */
static inline bool node_is_in_saver_function(const struct graph_nodes *nodes,
                                             const struct graph_node *node)
{
    struct span function = node_function(nodes, node);
    return span_contains(function, "_traced_restore") || span_contains(function, "_traced_save");
}

/* The NodeDef, with a reader on the nodes' source. */
static inline struct wire node_message(const struct graph_node *node, struct reader *reader)
{
    return (struct wire){reader, node->offset, node->offset + node->size};
}

/* One of its attributes, an AttrValue; empty if it lacks that one. */
struct wire node_attribute(const struct graph_node *node, const char *name, struct reader *reader);

/* The node that an input such as "^init" or "split:1" refers to. */
struct span node_of_input(struct span input);
