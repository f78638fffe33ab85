/* What the checks of one meta graph share. */
#pragma once

#include "formats/tensorflow/meaning/loading.h"
#include "formats/tensorflow/meaning/names.h"
#include "model/graph/traces.h"
#include "model/model.h"

enum node_use {
    USE_NONE,
    USE_RESTORE,
    USE_CALL, /* a signature or the init op runs it */
};

/* A failure is left in the reader. */
struct graph_check {
    const struct model *model;
    const struct meta_graph *graph;
    const struct graph_nodes *nodes;
    const char *path;
    struct problems *problems;
    bool is_served; /* TF Serving is to load this one */
    struct reader reader;
    struct arena arena;

    /* From the walks, as far as they could be made. */
    const struct links *links;
    uint8_t *uses;        /* by node */
    struct span *targets; /* by node: the file or address that a walk found it to be given */
    bool *is_body_run;
};

/* What would stop or harm Serving is only a note elsewhere. */
static inline enum severity if_served(const struct graph_check *check, enum severity severity)
{
    return check->is_served ? severity : SEVERITY_NOTE;
}
