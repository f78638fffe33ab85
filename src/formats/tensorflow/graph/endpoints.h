/* Where a graph without signatures is fed, and where it is likely read. */
#pragma once

#include "model/graph/meta_graph.h"

/* As a graph reader's `endpoints`. */
bool find_endpoints(const struct meta_graph *graph, struct buffer *endpoints, struct arena *arena,
                    struct error *error);

/* Those as a signature, keyed by the names of their nodes. */
bool signature_of_endpoints(const struct meta_graph *graph, struct signature *signature,
                            struct arena *arena, struct error *error);
