/* Resolves the graph by the numbers of its tensors, whose names need not differ. */
#include "formats/tflite/options.h"
#include "formats/tflite/parser.h"
#include "model/graph/linker.h"

struct tflite_linker {
    struct linker base;
    const struct listed_graph *graph;
    struct flatbuffer *buffer;
    struct tflite_edges *edges; /* by body */
    size_t body_count;
};

static void tflite_linker_free(struct tflite_linker *linker)
{
    free(linker->buffer);
    linker_free(&linker->base);
}

static bool go_on(struct tflite_linker *linker)
{
    return reader_require(&linker->base.reader, !linker->buffer->failed) &&
           linker_spend(&linker->base);
}

static struct flat_vector ports_of(struct flat_table subgraph, enum side side)
{
    return flat_vector(subgraph, SUBGRAPH_INPUTS + side, sizeof(int32_t));
}

static void define(struct tflite_edges *edges, int32_t tensor, uint32_t vertex, size_t index)
{
    if (tensor >= 0 && (size_t)tensor < edges->count)
        edges->of_tensor[tensor] = (struct edge){.vertex = vertex, .index = (uint32_t)index};
}

static void outline_body(struct tflite_linker *linker, uint32_t number)
{
    struct body *body = &linker->base.links->bodies[number];
    struct tflite_edges *edges = &linker->edges[number];
    struct flat_table subgraph = tflite_subgraph_at(linker->buffer, number);
    struct flat_vector inputs = ports_of(subgraph, SIDE_INPUTS);
    struct flat_vector ops = flat_tables(subgraph, SUBGRAPH_OPERATORS);
    edges->count = flat_tables(subgraph, SUBGRAPH_TENSORS).count;
    edges->of_tensor = linker_allocate(&linker->base, edges->count, sizeof *edges->of_tensor);
    if (!linker_outline(&linker->base, body, (uint32_t)inputs.count,
                        (uint32_t)ports_of(subgraph, SIDE_OUTPUTS).count))
        return;
    for (size_t i = 0; i < edges->count; i++)
        edges->of_tensor[i] = NO_EDGE;
    for (uint32_t i = 0; i < inputs.count && go_on(linker); i++)
        define(edges, flat_int_at(inputs, i), argument_vertex(body, i), 0);
    for (uint32_t i = 0; i < body->node_count && go_on(linker); i++) {
        struct flat_vector outputs =
            flat_vector(flat_table_at(ops, i), OPERATOR_OUTPUTS, sizeof(int32_t));
        for (size_t n = 0; n < outputs.count && go_on(linker); n++)
            define(edges, flat_int_at(outputs, n), i, n);
    }
}

static void add_constants(struct tflite_linker *linker)
{
    const struct tflite_constants *constants = linker->graph->own;
    for (size_t i = 0; i < constants->count && go_on(linker); i++) {
        const struct tflite_constant *constant = &constants->items[i];
        struct edge *edge = &linker->edges[constant->subgraph].of_tensor[constant->index];
        struct vertex vertex = {0};
        vertex_hold(&vertex, tensor_find(&linker->graph->model->tensors, constant->key));
        if (vertex.tensor && edge->vertex == NO_VERTEX)
            *edge =
                linker_add(&linker->base, &linker->base.links->bodies[constant->subgraph], vertex);
    }
}

/* A tensor that nothing gives a value starts as zeros, and keeps what a recurrent op leaves in it.
 */
static struct edge add_state(struct tflite_linker *linker, uint32_t number, int32_t tensor)
{
    static const struct operation nothing;
    static const struct op_traits traits = {.operation = &nothing};
    struct graph_node *node = linker_allocate(&linker->base, 1, sizeof *node);
    if (!node)
        return NO_EDGE;
    *node = (struct graph_node){
        .name = tflite_state.name, .op = &tflite_state, .offset = (uint64_t)tensor, .body = number};
    return linker_add(&linker->base, &linker->base.links->bodies[number],
                      (struct vertex){.node = node, .traits = &traits});
}

static struct edge edge_to(struct tflite_linker *linker, uint32_t number, int32_t tensor)
{
    struct tflite_edges *edges = &linker->edges[number];
    if (tensor < 0 || (size_t)tensor >= edges->count)
        return NO_EDGE;
    if (edges->of_tensor[tensor].vertex == NO_VERTEX)
        edges->of_tensor[tensor] = add_state(linker, number, tensor);
    return edges->of_tensor[tensor];
}

static void gather_inputs(struct tflite_linker *linker, uint32_t number, struct flat_table op)
{
    struct flat_vector inputs = flat_vector(op, OPERATOR_INPUTS, sizeof(int32_t));
    size_t count = inputs.count;
    while (count && flat_int_at(inputs, count - 1) < 0)
        count--;
    for (size_t i = 0; i < count && go_on(linker); i++) {
        struct edge edge = edge_to(linker, number, flat_int_at(inputs, i));
        BUFFER_PUSH(&linker->base.data, edge);
    }
}

static void gather_blocks(struct tflite_linker *linker, struct flat_table op)
{
    struct op_options options = op_options_of(op);
    struct block block;
    uint32_t number;
    for (size_t at = 0; next_subgraph(options, &at, &block.label, &number);) {
        if (number >= linker->body_count) {
            reader_damaged(&linker->base.reader, op.at, "an op names a subgraph that is not there");
            return;
        }
        block.body = &linker->base.links->bodies[number];
        BUFFER_PUSH(&linker->base.blocks, block);
    }
}

/* The interpreter runs every op in its turn, which matters for those that touch any state. */
static bool keeps_its_turn(const struct vertex *vertex, bool has_blocks)
{
    return vertex->traits->has_effect || has_blocks ||
           span_among(vertex->node->op->name,
                      WORDS("HASHTABLE_FIND", "HASHTABLE_SIZE", "READ_VARIABLE"));
}

static void link_body(struct tflite_linker *linker, uint32_t number)
{
    struct linker *base = &linker->base;
    struct body *body = &base->links->bodies[number];
    struct flat_table subgraph = tflite_subgraph_at(linker->buffer, number);
    struct flat_vector ops = flat_tables(subgraph, SUBGRAPH_OPERATORS);
    struct flat_vector outputs = ports_of(subgraph, SIDE_OUTPUTS);
    struct edge latest = NO_EDGE;
    for (uint32_t i = 0; i < body->node_count && go_on(linker); i++) {
        struct vertex *vertex = &body->vertices[i];
        const struct tflite_node *own = listed_node_of(linker->graph, vertex)->own;
        base->traits[vertex->node->op->number].has_effect |= own->is_custom || own->is_unknown;
        gather_inputs(linker, number, flat_table_at(ops, i));
        gather_blocks(linker, flat_table_at(ops, i));
        if (keeps_its_turn(vertex, base->blocks.size)) {
            BUFFER_PUSH(&base->control, latest);
            latest.vertex = i;
        }
        linker_connect(base, body, vertex);
    }
    BUFFER_PUSH(&base->control, latest);
    linker_connect(base, body, &body->vertices[effects_vertex(body)]);
    for (uint32_t i = 0; i < body->result_count && go_on(linker); i++)
        linker_set_result(base, body, i, edge_to(linker, number, flat_int_at(outputs, i)));
}

static struct op_traits traits_of(struct span op)
{
    struct op_traits traits = {
        .has_effect = span_among(op, WORDS("ASSIGN_VARIABLE", "HASHTABLE_IMPORT")),
        .operation = operation_named(tflite_op_rules, op),
    };
    if (span_is(op, "IF"))
        traits.kind = VERTEX_BRANCH;
    else if (span_among(op, WORDS("STABLEHLO_WHILE", "WHILE")))
        traits.kind = VERTEX_LOOP;
    else if (span_among(op, WORDS("CALL", "STABLEHLO_COMPOSITE")))
        traits.kind = VERTEX_WRAPPER;
    return traits;
}

void *tflite_link(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    AUTO(tflite_linker_free) struct tflite_linker linker = {.graph = graph->own};
    struct linker *base = &linker.base;
    linker.buffer = flatbuffer_new(whole_of(linker.graph->source), error);
    if (!linker.buffer || !linker_start(base, graph, &tflite_dialect, arena, error))
        return NULL;
    const struct graph_nodes *nodes = base->links->nodes;
    for (size_t i = 0; i < nodes->op_count && go_on(&linker); i++)
        base->traits[nodes->ops[i]->number] = traits_of(nodes->ops[i]->name);
    linker.body_count = nodes->function_count + 1;
    linker.edges = linker_allocate(base, linker.body_count, sizeof *linker.edges);
    base->links->own = linker.edges;
    for (uint32_t i = 0; i < linker.body_count && go_on(&linker); i++)
        outline_body(&linker, i);
    add_constants(&linker);
    for (uint32_t i = 0; i < linker.body_count && go_on(&linker); i++)
        link_body(&linker, i);
    return go_on(&linker) ? linker_finish(base) : NULL;
}
