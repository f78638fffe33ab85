/* A model's graphs. Opening a model outlines them; the rest is asked of the format on first use. */
#pragma once

#include "io/reader.h"
#include "model/graph/signature.h"

struct graph_op {
    struct span name;
    uint64_t count;
    uint32_t number; /* in the order of their first nodes */
};

struct graph_node {
    struct span name;
    const struct graph_op *op;
    uint64_t offset; /* these two are the format's own: where it lies in the nodes' source */
    uint32_t size;
    uint32_t body; /* 0 in the main graph, else one more than its function's number */
};

/* A function, or a subgraph. */
struct graph_function {
    struct span name;
    struct region signature; /* the format's own */
};

struct graph_nodes {
    const struct source *source;
    const struct graph_node *nodes; /* in stored order: the main graph's, then each function's */
    size_t count;
    size_t main_count;
    const struct graph_function *functions;
    size_t function_count;
    const struct graph_op *const *ops; /* by name */
    size_t op_count;
    uint64_t producer;         /* the version of what wrote it */
    const struct fault *fault; /* set if damage has kept nodes from these lists */
};

struct graph_collection {
    struct span key;
    struct region region;
};

/* Where a graph is fed or read; also an argument of a function, which has no op or shape. */
struct endpoint {
    const char *kind; /* "input", "output" or "likely_output" */
    struct span name;
    struct span op;
    uint32_t dtype; /* DTYPE_INVALID if the graph does not tell */
    struct shape shape;
};

struct meta_graph {
    struct memo *memo;
    const struct graph_reader *reader;
    const void *own;         /* the reader's */
    struct span name;        /* the tags joined by "+", or "untagged" */
    const struct span *tags; /* sorted */
    size_t tag_count;
    struct span tensorflow_version;
    const struct signature *signatures; /* by key */
    size_t signature_count;
    const struct graph_collection *collections; /* by key */
    size_t collection_count;
    struct region graph_bytes; /* graph.pb and meta_graph.pb, if they are not absent */
    struct region meta_graph_bytes;
};

struct links;
struct needs;
struct node_list;

/* Returns whether to go on. The name is valid until then, and empty for an input that is left out.
 */
typedef bool input_visitor(void *context, struct span input);

/* What a format can tell of its graphs. A file whose function is NULL is left out of the tree; the
 * first four are needed. A `struct reader` is on the nodes' source, and takes any failure. */
struct graph_reader {
    /* Fills the list, and sets its source. Called once. */
    bool (*scan)(const struct meta_graph *graph, struct node_list *list, struct error *error);
    void (*inputs)(const struct meta_graph *graph, const struct graph_node *node,
                   struct reader *reader, input_visitor *visit, void *context);
    /* Appends a struct endpoint for each. What those point to may lie in the arena. */
    bool (*endpoints)(const struct meta_graph *graph, struct buffer *endpoints, struct arena *arena,
                      struct error *error);
    /* Resolves the graph on first use; see model/graph/linker.h. */
    const struct links *(*links)(const struct meta_graph *graph, struct error *error);

    /* Valid until the reader moves. */
    struct span (*device)(const struct graph_node *node, struct reader *reader);
    bool (*arguments)(const struct meta_graph *graph, const struct graph_function *function,
                      struct buffer *endpoints, struct arena *arena, struct error *error);
    bool (*print_node)(const struct meta_graph *graph, const struct graph_node *node,
                       struct buffer *out, struct error *error);
    bool (*print_collection)(const struct graph_collection *collection, struct buffer *out,
                             struct error *error);
    const struct tensor_set *(*constants)(const struct meta_graph *graph, struct error *error);

    /* The result lives as long as the model. */
    const struct needs *(*needs)(const struct meta_graph *graph, const struct signature *signature,
                                 struct error *error);
};

/* All of a model's. */
struct meta_graphs {
    const char *path; /* of the file that holds them */
    const struct meta_graph *items;
    size_t count;
    bool is_for_serving; /* the file is of a kind that is called through signatures */
};

/* The one with exactly these tags, separated by "+" or ",", or NULL. */
const struct meta_graph *meta_graphs_find(const struct meta_graphs *graphs, const char *tags);

/* The one tagged exactly "serve", else the first with that tag, else the first; or NULL. */
const struct meta_graph *meta_graphs_default(const struct meta_graphs *graphs);

/* Appends their names, with commas between. */
void meta_graphs_print_names(struct buffer *out, const struct meta_graphs *graphs);

const struct signature *meta_graph_signature(const struct meta_graph *graph, struct span key);

/* Whether it has a signature that is not internal. */
bool meta_graph_is_callable(const struct meta_graph *graph);

/* The name of its function; empty in the main graph. */
static inline struct span node_function(const struct graph_nodes *nodes,
                                        const struct graph_node *node)
{
    return node->body ? nodes->functions[node->body - 1].name : SPAN("");
}
