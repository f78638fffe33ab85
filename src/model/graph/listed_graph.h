/* A graph that is light enough to be read whole while its model is opened. It becomes the model's
 * one meta graph, "untagged". Nothing is copied: names and shapes must live as long as the model.
 */
#pragma once

#include "model/graph/links.h"
#include "model/model.h"

struct names {
    const struct span *items;
    size_t count;
};

/* The nth, or else an empty name, which is also how a graph leaves out an optional input. */
static inline struct span names_at(struct names names, size_t n)
{
    return n < names.count ? names.items[n] : SPAN("");
}

struct listed_node {
    struct span name;
    struct span op;
    struct names inputs;
    struct names outputs;
    const void *own; /* the format's */
    uint32_t body;   /* 0 in the main graph, else one more than its function's number */
};

struct listed_graph {
    struct model *model;
    struct buffer nodes;
    struct buffer functions; /* the name of each */
    struct buffer endpoints;
    struct buffer signatures;
    const struct fault *fault; /* set if damage has kept nodes out */
    const struct source *source;
    memo_builder *link; /* builds the struct links of the meta graph that it is given */
    const void *own;    /* the format's */
    const struct tensor_set *constants; /* those that are not among the tensors; or NULL */
};

/* In the model's arena, and released with it. */
struct listed_graph *listed_graph_new(struct model *model, const struct source *source,
                                      struct error *error);

/* Adds a node to the function that was started last, or before any to the main graph. */
bool listed_graph_add(struct listed_graph *graph, struct listed_node node, struct error *error);
bool listed_graph_start_function(struct listed_graph *graph, struct span name, struct error *error);

/* Makes the inputs or outputs of the main graph endpoints, in that order. */
void listed_graph_add_endpoints(struct listed_graph *graph, enum side side,
                                const struct signature_tensor *tensors, size_t count);

/* Sorts its tensors in place, and drops those that repeat a key. */
void listed_graph_add_signature(struct listed_graph *graph, struct signature signature);

/* Gives the model its graph. */
bool listed_graph_finish(struct listed_graph *graph, struct error *error);

static inline size_t listed_node_count(const struct listed_graph *graph)
{
    return BUFFER_COUNT(&graph->nodes, struct listed_node);
}

static inline const struct listed_node *listed_node_at(const struct listed_graph *graph, size_t n)
{
    return &BUFFER_ITEMS(&graph->nodes, struct listed_node)[n];
}

static inline const struct listed_node *listed_node_of(const struct listed_graph *graph,
                                                       const struct vertex *vertex)
{
    return listed_node_at(graph, vertex->node->offset);
}

typedef bool node_test(const struct listed_node *node);

/* Appends the ops of the nodes that pass the test: in order, once each, with commas between. */
bool listed_graph_print_ops(const struct listed_graph *graph, node_test *test, struct buffer *out,
                            struct error *error);

/* A line of the summary, unless no node passes. */
bool listed_graph_describe_ops(const struct listed_graph *graph, node_test *test, const char *label,
                               fact_visitor *visit, void *context, struct error *error);

/* A note, "PATH needs WHAT: OPS; ADVICE", unless no node passes. */
bool listed_graph_report_ops(const struct listed_graph *graph, node_test *test,
                             enum problem_code code, const char *what, const char *advice,
                             struct problems *problems, struct error *error);
