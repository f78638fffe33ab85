/* Builds the links of a graph, for a format that resolves its own names. */
#pragma once

#include "model/graph/links.h"

/* A failure is left in the reader, which is on the nodes' source. */
struct linker {
    struct links *links;
    struct arena *arena;
    struct reader reader;
    struct op_traits *traits; /* by an op's number; the format fills them in */
    struct buffer data;       /* these three gather the edges and blocks of the next vertex */
    struct buffer control;
    struct buffer blocks;
    struct buffer *extras; /* by body */
    size_t nodes_outlined;
    uint64_t spent;
};

/* Starts zeroed. Free it whether or not this succeeds. */
bool linker_start(struct linker *linker, const struct meta_graph *graph,
                  const struct graph_dialect *dialect, struct arena *arena, struct error *error);
void linker_free(struct linker *linker);

/* NULL if any step has failed. */
struct links *linker_finish(struct linker *linker);

/* Counts a node or an edge against the limit. Returns whether to go on. */
bool linker_spend(struct linker *linker);

static inline void *linker_allocate(struct linker *linker, size_t count, size_t size)
{
    return reader_allocate(&linker->reader, linker->arena, count, size);
}

/* Makes the vertices of a body. Call it for each, in order, once the traits are known. */
bool linker_outline(struct linker *linker, struct body *body, uint32_t argument_count,
                    uint32_t result_count);

/* Gives the vertex the edges and blocks that have been gathered. */
void linker_connect(struct linker *linker, struct body *body, struct vertex *vertex);

void linker_set_result(struct linker *linker, struct body *body, uint32_t result, struct edge edge);

/* Makes a vertex the constant with that value. Takes NULL. */
void vertex_hold(struct vertex *vertex, const struct tensor *tensor);

/* Adds an extra vertex, and returns the edge to it. */
struct edge linker_add(struct linker *linker, struct body *body, struct vertex vertex);

/* Adds a vertex to a block for an edge of the body around it. */
struct edge linker_add_outer(struct linker *linker, struct body *block, struct edge outer);
