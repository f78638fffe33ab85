/* What a signature computes, as text that plain diff can review. */
#pragma once

#include "model/graph.h"

/* As a graph reader's `computation`. */
const struct span *graph_computation(const struct meta_graph *graph,
                                     const struct signature *signature, struct error *error);
