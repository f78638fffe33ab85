/* A graph's nodes with the names of their inputs and functions resolved, so that walking it reads
 * nothing. The main graph and each function are a body, within which vertices are numbered. */
#pragma once

#include "formats/tensorflow/graph/stock_ops.h"
#include "model/graph.h"

#define NO_VERTEX UINT32_MAX

struct edge {
    uint32_t vertex; /* NO_VERTEX if nothing has the name, which is then in `output` */
    uint32_t index;
    const char *output; /* set if a function names one of an op's several outputs */
};

enum vertex_kind {
    VERTEX_OP,
    VERTEX_CONSTANT,
    VERTEX_VARIABLE,
    VERTEX_TABLE, /* or an iterator, which likewise has to be initialized */
    VERTEX_PLACEHOLDER,
    VERTEX_IDENTITY, /* each output is the input of that number */
    VERTEX_NO_OP,
    VERTEX_CALL,
    VERTEX_BRANCH, /* its first input chooses a block, which gets the others */
    VERTEX_LOOP,
    VERTEX_WRAPPER, /* its block gets its inputs */
    /* TF1's loops and branches. */
    VERTEX_SWITCH,
    VERTEX_MERGE,
    VERTEX_ENTER,
    VERTEX_EXIT,
    VERTEX_NEXT_ITERATION,
    /* The parts of a function that are no nodes. */
    VERTEX_ARGUMENT,
    VERTEX_RESULT,
    VERTEX_BEFORE, /* stands for the control inputs of a call */
    VERTEX_WHOLE,  /* stands for all results and effects */
};

/* A function that an attribute names. */
struct block {
    struct span label;
    const struct body *body;
};

struct vertex {
    const struct graph_node *node; /* or NULL */
    const struct stock_op *stock;  /* or NULL */
    const struct edge *edges;      /* data, then control */
    const struct block *blocks;    /* of a call: its function */
    uint32_t data_count;
    uint32_t edge_count;
    uint32_t block_count;
    uint8_t kind;
    bool needs_xla;
};

struct named_number {
    struct span name;
    uint32_t number;
};

/* Its vertices are the nodes, then the arguments, the results, and the three below. */
struct body {
    struct vertex *vertices;
    uint32_t node_count;
    uint32_t argument_count;
    uint32_t result_count;
    uint64_t edge_count;
    struct named_number *by_name;         /* nodes and arguments */
    struct named_number *results_by_name; /* numbered from 0 */
    bool needs_xla;
};

static inline uint32_t result_vertex(const struct body *body, uint32_t result)
{
    return body->node_count + body->argument_count + result;
}

static inline uint32_t effects_vertex(const struct body *body)
{
    return result_vertex(body, body->result_count);
}

static inline uint32_t before_vertex(const struct body *body)
{
    return effects_vertex(body) + 1;
}

static inline uint32_t whole_vertex(const struct body *body)
{
    return effects_vertex(body) + 2;
}

static inline size_t vertex_count(const struct body *body)
{
    return (size_t)whole_vertex(body) + 1;
}

struct links {
    const struct graph_nodes *nodes;
    struct body *bodies;            /* by a node's `body` */
    struct named_number *functions; /* by name; the numbers are those of bodies */
};

/* Worked out on first use. Fails unless every node can be read. */
const struct links *graph_links(const struct meta_graph *graph, struct error *error);

/* For a name in the main graph, such as "split:1". An edge to NO_VERTEX has no `output`. */
struct edge links_find(const struct links *links, struct span tensor);

/* NULL if there is no such function. */
const struct body *links_function(const struct links *links, struct span name);
