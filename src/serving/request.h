/* A body for TF Serving's REST API, with zeros in the right shapes. */
#pragma once

#include "base/window.h"
#include "model/graph/meta_graph.h"

/* An input can have millions of elements, so only those that the window wants are produced. */
bool request_put(const struct meta_graph *graph, const struct signature *signature,
                 struct window *window, struct error *error);
