/* Ops that run Python, touch files or the network, are not TensorFlow's own, or are pinned. */
#pragma once

#include "formats/tensorflow/check/graph_check.h"

/* Records which nodes the trace runs, and what it gives them as targets. */
void note_uses(struct graph_check *check, const struct trace *trace, enum node_use use);

/* Goes through all nodes, whether they are run or not. */
void check_ops(struct graph_check *check);
