/* TensorFlow's side of the graph seam. */
#pragma once

#include "model/graph/meta_graph.h"

extern const struct graph_reader tf_graph_reader;
