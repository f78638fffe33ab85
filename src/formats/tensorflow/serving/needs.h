/* Follows a signature's inputs forward, to the ops that parse them or fix their shapes. */
#pragma once

#include "model/needs.h"

/* As a graph reader's `needs`. */
const struct needs *graph_needs(const struct meta_graph *graph, const struct signature *signature,
                                struct error *error);
