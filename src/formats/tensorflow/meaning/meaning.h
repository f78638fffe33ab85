/* What TensorFlow's vertices mean, for model/graph/. */
#pragma once

#include "formats/protobuf/wire.h"
#include "model/graph/dialect.h"

extern const struct graph_dialect tf_graph_dialect;

/* Appends the attributes of a NodeDef that belongs to no GraphDef. */
void tf_print_lone_node(struct buffer *out, struct wire node, struct arena *scratch);
