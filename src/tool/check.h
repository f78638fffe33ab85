/* The parts of smtool check. Each adds what it finds to the problems, and fails only if it cannot
 * run. */
#pragma once

#include "model/nodes.h"
#include "tool/command.h"

struct findings {
    struct problems problems;
    const char *subject; /* what was checked, for the last line */
    uint64_t verified_tensors;
    uint64_t verified_bytes;
    bool has_checksums;
};

/* All of the below that applies to any model. */
bool check_model(const struct model *model, struct findings *findings, struct error *error);

/* check_data.c: reads every tensor. */
bool check_data(const struct model *model, struct findings *findings, struct error *error);

/* check_graph.c: the syntax of each node, and notable ops. */
bool check_graphs(const struct model *model, struct problems *problems, struct error *error);

/* check_variables.c: what the graph would restore, against what the checkpoint holds. */
bool check_variables(const struct model *model, const struct meta_graph *graph,
                     const struct graph_nodes *nodes, struct problems *problems,
                     struct error *error);

/* check_serving.c: a base directory, and the version in it that TF Serving would load. */
bool check_serving(const char *base, const struct model_options *options, struct findings *findings,
                   struct error *error);
