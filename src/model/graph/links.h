/* A graph of any format with the names of its inputs and functions resolved, so that walking it
 * reads nothing. The main graph and each function are a body, within which vertices are numbered.
 */
#pragma once

#include "model/graph/meta_graph.h"

#define NO_VERTEX UINT32_MAX

struct edge {
    uint32_t vertex; /* NO_VERTEX for an input that is left out, or whose name nothing has */
    uint32_t index;
    const char *output; /* the name that nothing has, or that of one of an op's several outputs */
};

#define NO_EDGE ((struct edge){.vertex = NO_VERTEX})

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
    /* Loops and branches that are made of ops, as in TF1. */
    VERTEX_SWITCH,
    VERTEX_MERGE,
    VERTEX_ENTER,
    VERTEX_EXIT,
    VERTEX_NEXT_ITERATION,
    VERTEX_LOOP_CONDITION,
    /* The parts of a function that are no nodes. */
    VERTEX_ARGUMENT,
    VERTEX_OUTER, /* a value of the body around a block, in which its one edge lies */
    VERTEX_RESULT,
    VERTEX_BEFORE, /* stands for the control inputs of a call */
    VERTEX_WHOLE,  /* stands for all results and effects */
};

/* What an op does with a variable or a table that it is given. */
enum resource_use {
    RESOURCE_USED,    /* it needs the value, and changes it if the op has an effect */
    RESOURCE_FETCHED, /* the op gives the whole value, and does nothing else */
    RESOURCE_TESTED,  /* the op asks whether it has been filled */
    RESOURCE_FILLED,
    RESOURCE_IGNORED,
    RESOURCE_UNKNOWN,
};

/* What holds for all nodes with one op. */
struct op_traits {
    enum vertex_kind kind;
    enum resource_use resource_use;
    uint8_t resource_input; /* the input that holds what it fills or changes */
    bool has_effect;        /* it matters even if nothing uses its outputs, or it may */
    bool is_assertion;      /* all inputs but the first are its message */
    bool is_iterator;
    bool starts_filled; /* it makes a table that can be used while it is empty */
    const struct operation *operation;
    const void *own; /* the format's */
};

/* A function that an attribute names. */
struct block {
    struct span label;
    const struct body *body;
};

struct vertex {
    const struct graph_node *node;  /* or NULL */
    const struct op_traits *traits; /* set if `node` is */
    const struct edge *edges;       /* data, then control */
    const struct block *blocks;     /* of a call: its function */
    const struct tensor *tensor;    /* of a constant that is spelled from a tensor; else NULL */
    uint32_t number;                /* among the vertices of all bodies */
    uint32_t data_count;
    uint32_t edge_count;
    uint32_t block_count;
    uint8_t kind;
    bool is_named; /* a constant that is spelled by its name and type, as a variable is */
    bool needs_xla;
};

/* Its vertices are the nodes, the arguments, the results, the three below, and the extra ones. */
struct body {
    struct vertex *vertices;
    uint32_t node_count;
    uint32_t argument_count;
    uint32_t result_count;
    uint32_t extra_count;
    uint64_t edge_count;
    bool needs_xla;
};

static inline uint32_t argument_vertex(const struct body *body, uint32_t argument)
{
    return body->node_count + argument;
}

static inline uint32_t result_vertex(const struct body *body, uint32_t result)
{
    return argument_vertex(body, body->argument_count) + result;
}

/* Its control edges lead to what has to run, whichever results are wanted. */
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
    return (size_t)whole_vertex(body) + 1 + body->extra_count;
}

struct links {
    const struct meta_graph *graph;
    const struct graph_dialect *dialect;
    const struct graph_nodes *nodes;
    struct body *bodies; /* by a node's `body` */
    size_t vertex_count;
    const void *own; /* the format's */
};

/* Worked out on first use. Fails unless every node can be read. */
static inline const struct links *graph_links(const struct meta_graph *graph, struct error *error)
{
    return graph->reader->links(graph, error);
}
