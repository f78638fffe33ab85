/* The Const nodes of a graph, as tensors keyed by node name. Their values are served in place. */
#pragma once

#include "model/nodes.h"
#include "model/tensor.h"

/* Those of the main graph. */
const struct tensor_set *graph_constants(const struct meta_graph *graph, struct error *error);

/* The TensorProto of a Const node. */
struct wire constant_value(const struct graph_node *node, struct reader *reader);
