/* The Const nodes of a graph, as tensors keyed by node name. Their values are served in place. */
#pragma once

#include "formats/tensorflow/graph/nodes.h"
#include "tensor/tensor.h"

/* Those of the main graph. */
const struct tensor_set *graph_constants(const struct meta_graph *graph, struct error *error);

/* The TensorProto of a Const node. */
struct wire constant_value(const struct graph_node *node, struct reader *reader);

/* Fails, in the reader's error, if a text graph says something of its value that was not
 * understood. */
bool constant_is_whole(const struct meta_graph *graph, const struct graph_node *node,
                       struct reader *reader);
