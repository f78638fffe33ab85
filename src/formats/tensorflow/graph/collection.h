/* A collection as text, an entry a line. */
#pragma once

#include "model/graph/meta_graph.h"

bool print_collection(const struct graph_collection *collection, struct buffer *out,
                      struct error *error);
