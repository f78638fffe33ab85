#include "model/graph/linker.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "model/graph/nodes.h"
#include "tensor/tensor.h"

static size_t body_count(const struct links *links)
{
    return links->nodes->function_count + 1;
}

bool linker_start(struct linker *linker, const struct meta_graph *graph,
                  const struct graph_dialect *dialect, struct arena *arena, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes_whole(graph, error);
    struct links *links = nodes ? ARENA_NEW(arena, struct links, 1, error) : NULL;
    if (!links)
        return false;
    *links = (struct links){.graph = graph, .dialect = dialect, .nodes = nodes};
    linker->links = links;
    linker->arena = arena;
    linker->reader = reader_on(nodes->source, error);
    links->bodies = linker_allocate(linker, body_count(links), sizeof *links->bodies);
    linker->traits = linker_allocate(linker, nodes->op_count, sizeof *linker->traits);
    linker->extras = linker_allocate(linker, body_count(links), sizeof *linker->extras);
    if (linker->reader.failed)
        return false;
    for (size_t i = 0; i < nodes->count; i++)
        links->bodies[nodes->nodes[i].body].node_count++;
    return true;
}

void linker_free(struct linker *linker)
{
    reader_free(&linker->reader);
    buffer_free(&linker->data);
    buffer_free(&linker->control);
    buffer_free(&linker->blocks);
    for (size_t i = 0; linker->extras && i < body_count(linker->links); i++)
        buffer_free(&linker->extras[i]);
}

bool linker_spend(struct linker *linker)
{
    struct reader *reader = &linker->reader;
    if (reader->failed)
        return false;
    if (++linker->spent > LIMIT_WALK)
        return reader_over_limit(reader, LIMIT_WALK, "nodes and edges");
    return reader_require(reader, linker->spent % 4096 || keep_going(reader->error));
}

bool linker_outline(struct linker *linker, struct body *body, uint32_t argument_count,
                    uint32_t result_count)
{
    body->argument_count = argument_count;
    body->result_count = result_count;
    body->vertices = linker_allocate(linker, vertex_count(body), sizeof *body->vertices);
    if (!body->vertices)
        return false;
    for (uint32_t i = 0; i < body->node_count; i++) {
        const struct graph_node *node = &linker->links->nodes->nodes[linker->nodes_outlined++];
        const struct op_traits *traits = &linker->traits[node->op->number];
        body->vertices[i] = (struct vertex){.node = node, .traits = traits, .kind = traits->kind};
    }
    for (uint32_t i = 0; i < argument_count; i++)
        body->vertices[argument_vertex(body, i)].kind = VERTEX_ARGUMENT;
    for (uint32_t i = 0; i < result_count; i++)
        body->vertices[result_vertex(body, i)].kind = VERTEX_RESULT;
    body->vertices[effects_vertex(body)].kind = VERTEX_NO_OP;
    body->vertices[before_vertex(body)].kind = VERTEX_BEFORE;
    body->vertices[whole_vertex(body)].kind = VERTEX_WHOLE;
    return true;
}

static void *keep_copy(struct linker *linker, const void *items, size_t size)
{
    void *kept = size ? linker_allocate(linker, size, 1) : NULL;
    return kept ? memcpy(kept, items, size) : NULL;
}

static void *keep_items(struct linker *linker, struct buffer *items)
{
    if (!linker->reader.failed)
        reader_require(&linker->reader, buffer_ok(items, linker->reader.error));
    void *kept = keep_copy(linker, items->data, items->size);
    items->size = 0;
    return kept;
}

static int vertex_order(const void *a, const void *b)
{
    return ORDER(((const struct edge *)a)->vertex, ((const struct edge *)b)->vertex);
}

/* Control inputs may be listed by generated names, so they are put in the nodes' order. */
void linker_connect(struct linker *linker, struct body *body, struct vertex *vertex)
{
    sort_items(linker->control.data, BUFFER_COUNT(&linker->control, struct edge),
               sizeof(struct edge), vertex_order);
    vertex->data_count = (uint32_t)BUFFER_COUNT(&linker->data, struct edge);
    buffer_add_span(&linker->data, buffer_span(&linker->control));
    linker->data.failed |= linker->control.failed;
    linker->control.size = 0;
    vertex->edge_count = (uint32_t)BUFFER_COUNT(&linker->data, struct edge);
    vertex->edges = keep_items(linker, &linker->data);
    vertex->block_count = (uint32_t)BUFFER_COUNT(&linker->blocks, struct block);
    vertex->blocks = keep_items(linker, &linker->blocks);
    body->edge_count += vertex->edge_count;
    if ((vertex->kind == VERTEX_CALL && vertex->block_count != 1) ||
        (vertex->kind == VERTEX_LOOP && vertex->block_count != 2))
        vertex->kind = VERTEX_OP;
}

static struct vertex with_one_edge(struct linker *linker, enum vertex_kind kind, struct edge edge)
{
    const struct edge *kept = keep_copy(linker, &edge, sizeof edge);
    return (struct vertex){.kind = kind, .edges = kept, .data_count = 1, .edge_count = 1};
}

void linker_set_result(struct linker *linker, struct body *body, uint32_t result, struct edge edge)
{
    body->vertices[result_vertex(body, result)] = with_one_edge(linker, VERTEX_RESULT, edge);
}

/* What may have been learned goes by its name, so that training changes no computation. */
void vertex_hold(struct vertex *vertex, const struct tensor *tensor)
{
    if (!tensor)
        return;
    vertex->kind = VERTEX_CONSTANT;
    vertex->tensor = tensor;
    vertex->is_named = tensor_is_quantized(tensor) ||
                       (tensor_dtype(tensor)->kind == KIND_FLOAT && tensor->shape.rank > 0);
}

struct edge linker_add(struct linker *linker, struct body *body, struct vertex vertex)
{
    if (!linker_spend(linker))
        return NO_EDGE;
    struct edge edge = {.vertex = (uint32_t)vertex_count(body)};
    BUFFER_PUSH(&linker->extras[body - linker->links->bodies], vertex);
    body->extra_count++;
    return edge;
}

struct edge linker_add_outer(struct linker *linker, struct body *block, struct edge outer)
{
    return linker_add(linker, block, with_one_edge(linker, VERTEX_OUTER, outer));
}

static void append_extras(struct linker *linker, struct body *body, struct buffer *extras)
{
    size_t count = vertex_count(body) - body->extra_count;
    struct vertex *all = linker_allocate(linker, vertex_count(body), sizeof *all);
    if (!all || !reader_require(&linker->reader, buffer_ok(extras, linker->reader.error)))
        return;
    memcpy(all, body->vertices, count * sizeof *all);
    memcpy(all + count, extras->data, extras->size);
    body->vertices = all;
    buffer_free(extras);
}

struct links *linker_finish(struct linker *linker)
{
    struct links *links = linker->links;
    for (size_t i = 0; i < body_count(links) && !linker->reader.failed; i++) {
        struct body *body = &links->bodies[i];
        if (body->extra_count)
            append_extras(linker, body, &linker->extras[i]);
        for (size_t n = 0; n < vertex_count(body) && !linker->reader.failed; n++)
            body->vertices[n].number = (uint32_t)links->vertex_count++;
    }
    return linker->reader.failed ? NULL : links;
}
