/* The walks that loading and calling a model take. */
#pragma once

#include "formats/tensorflow/graph/walk.h"

/* Its feeds are the signature's inputs and its targets the outputs, in order, with one for each
 * component of a sparse or composite tensor. */
const struct trace *trace_signature(const struct meta_graph *graph,
                                    const struct signature *signature, struct arena *arena,
                                    struct error *error);

static inline size_t component_count(const struct signature_tensor *tensor)
{
    return tensor->has_components ? tensor->component_count : 1;
}

/* A subject for the memo. */
struct graph_signature {
    const struct meta_graph *graph;
    const struct signature *signature;
};

/* The signature must be one of the graph's. */
const struct graph_signature *graph_signature(const struct meta_graph *graph,
                                              const struct signature *signature,
                                              struct error *error);

/* These three are walked once. A graph without a saver or an init op has no steps for it. */
const struct trace *signature_trace(const struct graph_signature *subject, struct error *error);
const struct trace *restore_trace(const struct meta_graph *graph, struct error *error);
const struct trace *init_trace(const struct meta_graph *graph, struct error *error);
