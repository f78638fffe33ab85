/* The walk that a call of a signature takes. */
#pragma once

#include "model/graph/walk.h"

/* Its feeds are the signature's inputs and its targets the outputs, in order, with one for each
 * component of a sparse or composite tensor. */
const struct trace *trace_signature(const struct meta_graph *graph,
                                    const struct signature *signature, struct arena *arena,
                                    struct error *error);

/* A subject for the memo. */
struct graph_signature {
    const struct meta_graph *graph;
    const struct signature *signature;
};

/* The signature must be one of the graph's. */
const struct graph_signature *graph_signature(const struct meta_graph *graph,
                                              const struct signature *signature,
                                              struct error *error);

/* As trace_signature, but walked only once. */
const struct trace *signature_trace(const struct graph_signature *subject, struct error *error);

/* From the graph's inputs to its likely outputs. It lives as long as the model. */
const struct signature *guessed_signature(const struct meta_graph *graph, struct error *error);

/* The signature that a caller gets by default, or else the first. If there is none it is guessed,
 * and a constant that is merely left over is then no output. */
const struct signature *main_signature(const struct meta_graph *graph, struct error *error);
