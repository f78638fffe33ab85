/* A GraphDef that is written as JSON, as TensorFlow.js has it. */
#pragma once

#include "model/graph/meta_graph.h"

#include <jansson.h>

struct json_graph {
    const char *path;
    json_t *graph;
    json_t *initializer;              /* a second graph that runs first, to fill tables; or NULL */
    const struct tensor_set *weights; /* the values of the constants, by node */
};

/* Translates it to the wire format, in the arena, so that it reads as any other. */
const struct meta_graph *graph_from_json(struct json_graph given, struct memo *memo,
                                         struct arena *arena, struct error *error);
