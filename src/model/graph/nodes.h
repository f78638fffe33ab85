/* Gathers the nodes of a graph within the limits, on first use. */
#pragma once

#include "model/graph/meta_graph.h"
#include "tensor/tensor_list.h"

struct node_list {
    struct graph_nodes *result; /* a scan sets its source first, and any producer and fault */
    struct arena *arena;
    struct name_budget budget;
    struct buffer nodes;
    struct buffer functions;
    struct buffer ops;
    void *op_tree;
};

/* Adds a node to the function that was added last, or before any to the main graph. Both names are
 * copied. */
bool node_list_add(struct node_list *list, struct span name, struct span op_name, uint64_t offset,
                   uint32_t size, struct error *error);

bool node_list_add_function(struct node_list *list, struct span name, struct region signature,
                            struct error *error);

const struct graph_nodes *graph_nodes(const struct meta_graph *graph, struct error *error);

/* The same, but fails unless every node could be read. */
const struct graph_nodes *graph_nodes_whole(const struct meta_graph *graph, struct error *error);
