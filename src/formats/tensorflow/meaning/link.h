/* Resolves the names in a TensorFlow graph. */
#pragma once

#include "model/graph/links.h"

/* As a graph reader's `links`. */
const struct links *tf_links(const struct meta_graph *graph, struct error *error);
