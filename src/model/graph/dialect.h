/* What only a graph's format can tell of its vertices. */
#pragma once

#include "model/graph/links.h"
#include "model/graph/operation.h"

struct resources;
struct trace;

/* What a dialect reads with. A failure is left in `reader`. One thread at a time may use it. */
struct node_reader {
    const struct links *links;
    struct reader reader; /* on the nodes' source */
    struct arena arena;
    struct arena scratch; /* its user resets it after each vertex */
    void *own;            /* the format's, in `arena` */
    /* The first op that was printed without some of its settings, since smfs cannot read them. */
    const struct graph_op *unread;
};

static inline struct node_reader node_reader_on(const struct links *links, struct error *error)
{
    return (struct node_reader){.links = links, .reader = reader_on(links->nodes->source, error)};
}

static inline void node_reader_free(struct node_reader *nodes)
{
    reader_free(&nodes->reader);
    arena_free(&nodes->arena);
    arena_free(&nodes->scratch);
}

/* What a constant or a variable holds. */
struct held_value {
    const struct tensor *tensor; /* NULL if it is not among the model's tensors */
    uint32_t dtype;
    struct shape shape;
    struct integers integers;
    float single_float; /* if that is all that it holds; else 0 */
};

/* The first two are needed. */
struct graph_dialect {
    /* Appends an op's attributes, each as " key=value"; the type of a variable; or the value of a
     * constant that has no tensor. */
    void (*print)(struct node_reader *nodes, const struct vertex *vertex, struct buffer *out);

    /* Completes a copy of the op's operation from the node's attributes. */
    void (*translate)(struct node_reader *nodes, const struct vertex *vertex,
                      struct operation *operation);

    /* The edge to a signature's tensor, or to the component of it with that name. */
    struct edge (*find)(const struct links *links, uint32_t body,
                        const struct signature_tensor *tensor, struct span name);

    /* Appends lines that hold for the whole graph, such as the versions of its ops. */
    void (*print_heading)(struct node_reader *nodes, struct buffer *out);

    /* Appends the value that an input has if a caller leaves it out. */
    void (*print_default)(struct node_reader *nodes, const struct signature *signature,
                          const struct signature_tensor *input, struct buffer *out);

    /* The name of an op's output, or empty. It changes the number to one within that output. */
    struct span (*output_name)(const struct vertex *vertex, uint32_t *number);

    /* Appends the path of the module that an op was exported from, if its node records that. */
    void (*print_module)(struct node_reader *nodes, const struct vertex *vertex,
                         struct buffer *out);

    /* Makes a signature of the inputs and the likely outputs, for a graph that has none. */
    bool (*guess_signature)(const struct meta_graph *graph, struct signature *signature,
                            struct arena *arena, struct error *error);

    /* The rest are for a format whose graphs have variables or tables. */

    /* Vertices with the same name share the variable or the table. */
    struct span (*shared_name)(struct node_reader *nodes, const struct vertex *vertex,
                               struct arena *arena);

    /* One name for each resource, and no two variables alike. It is empty for a table whose name is
     * generated. */
    const struct span *(*name_resources)(const struct meta_graph *graph,
                                         const struct resources *resources, struct arena *arena,
                                         struct error *error);

    /* What runs once, when the model has been loaded. */
    const struct trace *(*loading)(const struct meta_graph *graph, struct error *error);

    /* Whether a variable of the graph is restored from that tensor. */
    bool (*is_variable)(const struct meta_graph *graph, const struct tensor *tensor);

    /* For a variable, by its shared name, or a constant that has no `tensor`. */
    struct held_value (*content)(struct node_reader *nodes, const struct vertex *vertex,
                                 struct span name, const struct tensor_set *tensors);
};
