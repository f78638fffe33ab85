/* What TensorFlow's vertices mean, for model/graph/. */
#pragma once

#include "model/graph/dialect.h"

extern const struct graph_dialect tf_graph_dialect;
