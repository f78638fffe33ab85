/* The nodes of a meta graph and of its functions: their names and ops, and where each lies. */
#pragma once

#include "formats/tensorflow/graph/meta_graph.h"
#include "model/graph/nodes.h"

/* As a graph reader's `scan`, `inputs` and `device`. */
bool scan_nodes(const struct meta_graph *graph, struct node_list *list, struct error *error);
void visit_inputs(const struct meta_graph *graph, const struct graph_node *node,
                  struct reader *reader, input_visitor *visit, void *context);
struct span node_device(const struct graph_node *node, struct reader *reader);

/* The NodeDef, with a reader on the nodes' source. */
static inline struct wire node_message(const struct graph_node *node, struct reader *reader)
{
    return (struct wire){reader, node->offset, node->offset + node->size};
}

/* One of its attributes, an AttrValue; empty if it lacks that one. */
struct wire node_attribute(const struct graph_node *node, const char *name, struct reader *reader);

/* The node that an input such as "^init" or "split:1" refers to. */
struct span node_of_input(struct span input);
