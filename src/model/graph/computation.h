/* What a signature computes, as text that plain diff can review. */
#pragma once

#include "model/graph/meta_graph.h"

struct computation {
    struct span text;
    const struct graph_op *unread; /* an op with settings that the text lacks; or NULL */
};

/* Worked out on first use. Without a signature, it is the computation from the graph's inputs to
 * its likely outputs. */
const struct computation *graph_computation(const struct meta_graph *graph,
                                            const struct signature *signature, struct error *error);
