/* Resolves the names of values. A subgraph also sees those of the graphs around it. */
#include "formats/onnx/parser.h"
#include "model/graph/linker.h"
#include "model/graph/literal.h"

struct named_value {
    struct span name;
    struct edge edge;
};

/* What one body defines, and what it takes from the body around it. */
struct scope {
    struct named_value *values; /* by name */
    size_t value_count;
    struct names outputs;
    struct buffer captures;
};

struct named_function {
    struct span name; /* with its domain and overload */
    uint32_t body;
    bool has_defaults;
};

struct onnx_linker {
    struct linker base;
    const struct onnx_model *model;
    struct scope *scopes; /* by body */
    size_t body_count;
    struct buffer functions;
};

static void onnx_linker_free(struct onnx_linker *linker)
{
    for (size_t i = 0; linker->scopes && i < linker->body_count; i++)
        buffer_free(&linker->scopes[i].captures);
    buffer_free(&linker->functions);
    linker_free(&linker->base);
}

static struct body *body_at(const struct onnx_linker *linker, uint32_t number)
{
    return &linker->base.links->bodies[number];
}

/* The names of a body's inputs or outputs, in order. None if the reader fails. */
static struct names list_ports(struct onnx_linker *linker, uint32_t number, enum side side)
{
    AUTO(buffer_free) struct buffer names = {0};
    struct linker *base = &linker->base;
    const struct onnx_body *body = onnx_body_at(linker->model, number);
    struct wire message = wire_on(&base->reader, body->region);
    message.at = MAX(message.at, body->ports_offset);
    uint32_t field = (body->is_function ? FUNCTION_INPUT : GRAPH_INPUT) + side;
    for (struct wire port; wire_next_body(&message, field, &port) && linker_spend(base);) {
        struct span name =
            wire_keep_name(body->is_function ? port : wire_find(port, VALUE_NAME), base->arena);
        BUFFER_PUSH(&names, name);
    }
    struct names ports = {.count = BUFFER_COUNT(&names, struct span)};
    if (!base->reader.failed)
        ports.items = arena_adopt(base->arena, &names, base->reader.error);
    return reader_require(&base->reader, ports.items) ? ports : (struct names){0};
}

static void define(struct buffer *values, struct span name, uint32_t vertex, size_t index)
{
    struct named_value value = {.name = name, .edge = {.vertex = vertex, .index = (uint32_t)index}};
    if (name.size)
        BUFFER_PUSH(values, value);
}

static void outline_body(struct onnx_linker *linker, uint32_t number)
{
    AUTO(buffer_free) struct buffer values = {0};
    struct linker *base = &linker->base;
    struct body *body = body_at(linker, number);
    struct scope *scope = &linker->scopes[number];
    struct names inputs = list_ports(linker, number, SIDE_INPUTS);
    scope->outputs = list_ports(linker, number, SIDE_OUTPUTS);
    if (!linker_outline(base, body, (uint32_t)inputs.count, (uint32_t)scope->outputs.count))
        return;
    for (uint32_t i = 0; i < inputs.count; i++) {
        struct span name = inputs.items[i];
        /* Old models had to list every initializer as an input. */
        if (number || !onnx_constant(linker->model, 0, name))
            define(&values, name, argument_vertex(body, i), 0);
    }
    for (uint32_t i = 0; i < body->node_count; i++) {
        struct names names = listed_node_of(linker->model->graph, &body->vertices[i])->outputs;
        for (size_t n = 0; n < names.count && linker_spend(base); n++)
            define(&values, names.items[n], i, n);
    }
    scope->value_count = BUFFER_COUNT(&values, struct named_value);
    sort_items(values.data, scope->value_count, sizeof *scope->values, span_order);
    if (!base->reader.failed)
        scope->values = arena_adopt(base->arena, &values, base->reader.error);
    reader_require(&base->reader, scope->values);
}

static const struct named_value *find_value(const struct scope *scope, struct span name)
{
    return span_search(name, scope->values, scope->value_count, sizeof *scope->values);
}

/* NO_EDGE unless a node or an input of this body, or of one around it, has the name. It recurses
 * no deeper than subgraphs nest, which is within LIMIT_NESTING. */
static struct edge find_computed(struct onnx_linker *linker, uint32_t number, struct span name)
{
    const struct onnx_body *body = onnx_body_at(linker->model, number);
    const struct named_value *found = find_value(&linker->scopes[number], name);
    if (found)
        return found->edge;
    if (!number || body->is_function)
        return NO_EDGE;
    struct edge outer = find_computed(linker, body->parent, name);
    if (outer.vertex == NO_VERTEX)
        return outer;
    BUFFER_PUSH(&linker->scopes[number].captures, outer);
    return linker_add_outer(&linker->base, body_at(linker, number), outer);
}

/* `diff` compares an initializer of the main graph, and any other that is large, as a tensor. */
static void hold(struct vertex *vertex, const struct tensor *tensor, bool is_main_initializer)
{
    vertex_hold(vertex, tensor);
    if (tensor && !is_main_initializer && tensor->elements <= LITERAL_ELEMENTS)
        vertex->is_named = false;
}

static struct edge edge_to(struct onnx_linker *linker, uint32_t number, struct span name)
{
    if (!name.size)
        return NO_EDGE;
    struct edge edge = find_computed(linker, number, name);
    if (edge.vertex != NO_VERTEX)
        return edge;
    const struct tensor *tensor = onnx_constant(linker->model, number, name);
    if (!tensor)
        return (struct edge){.vertex = NO_VERTEX, .output = name.data};
    struct vertex initializer = {0};
    hold(&initializer, tensor, tensor->set != &linker->model->nested);
    return linker_add(&linker->base, body_at(linker, number), initializer);
}

/* The fields of a function and of a node that calls it differ only in their numbers. */
static struct span full_name(struct onnx_linker *linker, struct wire message,
                             const uint32_t fields[3])
{
    AUTO(buffer_free) struct buffer name = {0};
    struct reader *reader = &linker->base.reader;
    for (size_t i = 0; i < 3; i++) {
        buffer_add_span(&name, wire_name(wire_find(message, fields[i])));
        buffer_add_char(&name, '\0');
    }
    const struct span *kept =
        reader->failed ? NULL : arena_adopt_text(linker->base.arena, &name, reader->error);
    return reader_require(reader, kept) ? *kept : SPAN("");
}

static void list_functions(struct onnx_linker *linker)
{
    static const uint32_t fields[] = {FUNCTION_NAME, FUNCTION_DOMAIN, FUNCTION_OVERLOAD};
    struct reader *reader = &linker->base.reader;
    for (uint32_t i = 1; i < linker->body_count; i++) {
        const struct onnx_body *body = onnx_body_at(linker->model, i);
        if (!body->is_function)
            break;
        struct wire definition = wire_on(reader, body->region);
        struct named_function function = {.name = full_name(linker, definition, fields),
                                          .body = i,
                                          .has_defaults =
                                              wire_size(wire_find(definition, FUNCTION_DEFAULT))};
        BUFFER_PUSH(&linker->functions, function);
    }
    if (!reader->failed && reader_require(reader, buffer_ok(&linker->functions, reader->error)))
        sort_items(linker->functions.data, BUFFER_COUNT(&linker->functions, struct named_function),
                   sizeof(struct named_function), span_order);
}

/* A function that takes attributes is not inlined, since its nodes only refer to their values. It
 * becomes the last block. */
static void link_call(struct onnx_linker *linker, struct vertex *vertex, struct wire message)
{
    static const uint32_t fields[] = {NODE_OP, NODE_DOMAIN, NODE_OVERLOAD};
    const struct named_function *function =
        span_search(full_name(linker, message, fields), linker->functions.data,
                    BUFFER_COUNT(&linker->functions, struct named_function), sizeof *function);
    if (!function)
        return;
    bool takes_attributes = function->has_defaults || wire_size(wire_find(message, NODE_ATTRIBUTE));
    bool takes_subgraphs = linker->base.blocks.size;
    struct block block = {.label = SPAN("function"), .body = body_at(linker, function->body)};
    if (!takes_subgraphs)
        vertex->kind = takes_attributes ? VERTEX_WRAPPER : VERTEX_CALL;
    BUFFER_PUSH(&linker->base.blocks, block);
}

/* Attributes come in any order. This one puts "then_branch" before "else_branch". */
static int label_descending(const void *a, const void *b)
{
    return span_order(b, a);
}

/* What a subgraph takes from around it has to be computed before the op runs. */
static void link_subgraphs(struct onnx_linker *linker, const struct onnx_node *own)
{
    struct linker *base = &linker->base;
    for (uint32_t number = own->first_subgraph; number < own->first_subgraph + own->subgraph_count;
         number++) {
        struct block block = {.label =
                                  span_after_last(onnx_body_at(linker->model, number)->name, '/'),
                              .body = body_at(linker, number)};
        struct buffer *captures = &linker->scopes[number].captures;
        BUFFER_PUSH(&base->blocks, block);
        buffer_add_span(&base->control, buffer_span(captures));
        base->control.failed |= captures->failed;
    }
    base->blocks.failed |= !sort_stably(&base->blocks, sizeof(struct block), label_descending);
}

static void link_node(struct onnx_linker *linker, uint32_t number, struct vertex *vertex)
{
    struct linker *base = &linker->base;
    const struct listed_node *node = listed_node_of(linker->model->graph, vertex);
    const struct onnx_node *own = node->own;
    size_t count = node->inputs.count;
    while (count && !node->inputs.items[count - 1].size)
        count--;
    for (size_t i = 0; i < count && linker_spend(base); i++) {
        struct edge edge = edge_to(linker, number, node->inputs.items[i]);
        BUFFER_PUSH(&base->data, edge);
    }
    if (own->is_extension)
        vertex->kind = VERTEX_OP;
    link_subgraphs(linker, own);
    if (own->is_call)
        link_call(linker, vertex, onnx_node_message(own, &base->reader));
    else if (span_is(node->op, "Constant"))
        hold(vertex, onnx_constant(linker->model, number, names_at(node->outputs, 0)), false);
    linker_connect(base, body_at(linker, number), vertex);
}

static void link_body(struct onnx_linker *linker, uint32_t number)
{
    struct names outputs = linker->scopes[number].outputs;
    struct body *body = body_at(linker, number);
    for (uint32_t i = 0; i < body->node_count && linker_spend(&linker->base); i++)
        link_node(linker, number, &body->vertices[i]);
    for (uint32_t i = 0; i < outputs.count && linker_spend(&linker->base); i++)
        linker_set_result(&linker->base, body, i, edge_to(linker, number, outputs.items[i]));
}

static struct op_traits traits_of(struct span op)
{
    struct op_traits traits = {.operation = operation_named(onnx_op_rules, op)};
    if (span_is(op, "Identity"))
        traits.kind = VERTEX_IDENTITY;
    else if (span_is(op, "If"))
        traits.kind = VERTEX_BRANCH;
    return traits;
}

void *onnx_link(const void *graph, struct arena *arena, struct error *error)
{
    AUTO(onnx_linker_free) struct onnx_linker linker = {.model = onnx_model_of(graph)};
    struct linker *base = &linker.base;
    if (!linker_start(base, graph, &onnx_dialect, arena, error))
        return NULL;
    const struct graph_nodes *nodes = base->links->nodes;
    for (size_t i = 0; i < nodes->op_count && linker_spend(base); i++)
        base->traits[nodes->ops[i]->number] = traits_of(nodes->ops[i]->name);
    linker.body_count = nodes->function_count + 1;
    linker.scopes = linker_allocate(base, linker.body_count, sizeof *linker.scopes);
    list_functions(&linker);
    for (uint32_t i = 0; i < linker.body_count && linker_spend(base); i++)
        outline_body(&linker, i);
    /* Each subgraph comes after the body that it lies in, which needs to know its captures. */
    for (size_t i = linker.body_count; i-- > 0 && linker_spend(base);)
        link_body(&linker, (uint32_t)i);
    return linker_finish(base);
}
