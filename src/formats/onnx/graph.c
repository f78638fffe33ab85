/* The nodes and initializers of the main graph, then those of each function and subgraph. */
#include "base/limits.h"
#include "formats/onnx/parser.h"

#define FLOAT_ONE 0x3F800000

static struct tensor_list *list_of(struct onnx_parser *parser, const struct onnx_body *body)
{
    return body->name.size ? &parser->nested : &parser->main;
}

/* A few bytes of a graph may take many of memory. */
static bool has_room(struct onnx_parser *parser, size_t extra)
{
    return parser->model->arena.total + parser->own->bodies.size + parser->own->defined.size +
                   parser->ports[SIDE_INPUTS].size + parser->ports[SIDE_OUTPUTS].size + extra <=
               LIMIT_INDEX_BYTES ||
           reader_over_limit(&parser->reader, LIMIT_INDEX_BYTES, "bytes of index");
}

static struct names read_names(struct onnx_parser *parser, struct wire node, uint32_t number)
{
    struct arena *arena = &parser->model->arena;
    struct wire body;
    size_t count = 0;
    for (struct wire rest = node; wire_next_body(&rest, number, &body);)
        count++;
    if (parser->reader.failed || !has_room(parser, count * sizeof(struct span)))
        return (struct names){0};
    struct span *names = ARENA_NEW(arena, struct span, count, parser->reader.error);
    size_t kept = 0;
    reader_require(&parser->reader, names);
    while (names && kept < count && wire_next_body(&node, number, &body))
        names[kept++] = wire_keep_name(body, arena);
    return (struct names){names, kept};
}

static bool name_attribute(struct onnx_parser *parser, const struct listed_node *node,
                           struct wire attribute_name, struct buffer *name)
{
    buffer_add_span(name, node->name);
    buffer_add_char(name, '/');
    buffer_add_span(name, wire_name(attribute_name));
    return !parser->reader.failed &&
           reader_require(&parser->reader, buffer_ok(name, parser->reader.error));
}

static void add_floats(struct onnx_parser *parser, const struct listed_node *node,
                       struct wire attribute_name, struct wire attribute)
{
    AUTO(buffer_free) struct buffer key = {0};
    if (name_attribute(parser, node, attribute_name, &key))
        onnx_add_floats(parser, buffer_span(&key), attribute);
}

static void add_subgraph(struct onnx_parser *parser, const struct onnx_body *outer,
                         const struct listed_node *node, struct wire attribute_name,
                         struct wire graph)
{
    AUTO(buffer_free) struct buffer name = {0};
    struct error *error = parser->reader.error;
    if (!name_attribute(parser, node, attribute_name, &name))
        return;
    if (outer->depth == LIMIT_NESTING) {
        reader_over_limit(&parser->reader, LIMIT_NESTING, "subgraphs within one another");
        return;
    }
    struct onnx_body body = {
        .name = buffer_span(&name),
        .region = wire_region(graph),
        .parent = (uint32_t)BUFFER_COUNT(&parser->own->graph->functions, struct span),
        .depth = outer->depth + 1};
    if (has_room(parser, 0) &&
        reader_require(&parser->reader, arena_keep(&parser->model->arena, &body.name, error)))
        BUFFER_PUSH(&parser->own->bodies, body);
}

static void note_integer(struct onnx_node *own, struct span name, uint64_t value)
{
    if (span_is(name, "axis") || span_is(name, "quantize_axis")) {
        own->axis = (int64_t)value;
        own->has_axis = true;
    } else if (span_is(name, "block_size")) {
        own->block_size = value;
    } else if (span_is(name, "transB")) {
        own->transposes_weight = value;
    }
}

static void read_attribute(struct onnx_parser *parser, const struct onnx_body *body,
                           const struct listed_node *node, struct onnx_node *own,
                           struct wire attribute)
{
    static const char *const factors[] = {"alpha", "beta", NULL};
    struct wire name = wire_find(attribute, ATTRIBUTE_NAME);
    bool is_constant = span_is(node->op, "Constant") && names_at(node->outputs, 0).size;
    /* A writer may leave out a number that is 0. */
    note_integer(own, wire_name(name), 0);
    if (is_constant || own->has_weights)
        add_floats(parser, node, name, attribute);
    for (struct field field; wire_next(&attribute, &field);) {
        bool is_sparse = field.tag == BYTES_TAG(ATTRIBUTE_SPARSE_TENSOR);
        if (field.tag == VARINT_TAG(ATTRIBUTE_INT))
            note_integer(own, wire_name(name), field.value);
        else if (field.tag == WIRE_TAG(ATTRIBUTE_FLOAT, WIRE_FIXED32))
            own->has_factors |= field.value != FLOAT_ONE && span_among(wire_name(name), factors);
        else if (field.tag == BYTES_TAG(ATTRIBUTE_GRAPH) ||
                 field.tag == BYTES_TAG(ATTRIBUTE_GRAPHS))
            add_subgraph(parser, body, node, name, field.body);
        else if (is_constant && (is_sparse || field.tag == BYTES_TAG(ATTRIBUTE_TENSOR)))
            onnx_add_tensor(parser, list_of(parser, body), body->name, names_at(node->outputs, 0),
                            &field, is_sparse);
        else if (own->has_weights && field.tag == BYTES_TAG(ATTRIBUTE_TENSOR))
            onnx_add_tensor(parser, &parser->nested, node->name,
                            wire_keep_name(name, &parser->model->arena), &field, false);
    }
}

static uint32_t next_body(const struct onnx_parser *parser)
{
    return (uint32_t)BUFFER_COUNT(&parser->own->bodies, struct onnx_body) + 1;
}

static void read_node(struct onnx_parser *parser, const struct onnx_body *body, struct wire message)
{
    struct reader *reader = &parser->reader;
    struct arena *arena = &parser->model->arena;
    struct onnx_node *own = ARENA_NEW(arena, struct onnx_node, 1, reader->error);
    struct listed_node node = {.own = own};
    if (!reader_require(reader, own))
        return;
    node.inputs = read_names(parser, message, NODE_INPUT);
    node.outputs = read_names(parser, message, NODE_OUTPUT);
    node.op = wire_keep_name(wire_find(message, NODE_OP), arena);
    node.name = wire_keep_name(wire_find(message, NODE_NAME), arena);
    node.name = node.name.size ? node.name : names_at(node.outputs, 0);
    struct span domain = wire_name(wire_find(message, NODE_DOMAIN));
    own->has_weights = span_is(domain, "ai.onnx.ml");
    own->is_extension = domain.size && !span_is(domain, "ai.onnx") && !own->has_weights;
    if (!node.op.size)
        reader_damaged(reader, message.at, "a node has no op");
    own->offset = message.at;
    own->size = wire_size(message);
    own->first_subgraph = next_body(parser);
    for (struct wire attribute; wire_next_body(&message, NODE_ATTRIBUTE, &attribute);)
        read_attribute(parser, body, &node, own, attribute);
    own->subgraph_count = next_body(parser) - own->first_subgraph;
    if (!reader->failed)
        reader_require(reader, listed_graph_add(parser->own->graph, node, reader->error));
}

static void define(struct onnx_parser *parser, struct wire name)
{
    struct span kept = wire_keep_name(name, &parser->model->arena);
    BUFFER_PUSH(&parser->own->defined, kept);
}

static void read_graph_field(struct onnx_parser *parser, const struct onnx_body *body,
                             const struct field *field)
{
    if (field->tag == BYTES_TAG(GRAPH_INITIALIZER))
        onnx_add_tensor(parser, list_of(parser, body), body->name, SPAN(""), field, false);
    if (field_is_cut(field))
        return;
    if (field->tag == BYTES_TAG(GRAPH_NODE))
        read_node(parser, body, field->body);
    if (field->tag == BYTES_TAG(GRAPH_SPARSE_INITIALIZER))
        onnx_add_tensor(parser, list_of(parser, body), body->name, SPAN(""), field, true);
    if (field->tag == BYTES_TAG(GRAPH_INPUT))
        define(parser, wire_find(field->body, VALUE_NAME));
    if (!body->name.size && field->tag == BYTES_TAG(GRAPH_INPUT))
        onnx_add_port(parser, SIDE_INPUTS, field->body);
    if (!body->name.size && field->tag == BYTES_TAG(GRAPH_OUTPUT))
        onnx_add_port(parser, SIDE_OUTPUTS, field->body);
}

static bool is_port(const struct field *field)
{
    return field->tag == BYTES_TAG(GRAPH_INPUT) || field->tag == BYTES_TAG(GRAPH_OUTPUT);
}

/* Damage within one node or tensor spares those after it. */
static bool read_body(struct onnx_parser *parser, struct onnx_body body)
{
    struct wire message = wire_on(&parser->reader, body.region);
    struct field field;
    for (uint64_t start = message.at; onnx_next(&message, &field); start = message.at) {
        if (!body.name.size && is_port(&field) && !parser->own->main.ports_offset)
            parser->own->main.ports_offset = start;
        if (!body.is_function)
            read_graph_field(parser, &body, &field);
        else if (field.tag == BYTES_TAG(FUNCTION_NODE) && !field_is_cut(&field))
            read_node(parser, &body, field.body);
        else if (field.tag == BYTES_TAG(FUNCTION_INPUT))
            define(parser, field.body);
        if (field_is_cut(&field))
            reader_damaged(&parser->reader, field.body.at, "a length is too large");
        if (!onnx_recover(parser) || !has_room(parser, 0))
            return false;
    }
    return onnx_recover(parser);
}

/* A call of one of the model's own functions needs nothing of the runtime. */
static bool mark_calls(struct onnx_parser *parser, size_t function_count, struct error *error)
{
    struct listed_graph *graph = parser->own->graph;
    AUTO(buffer_free) struct buffer names = {0};
    buffer_add(&names, graph->functions.data, function_count * sizeof(struct span));
    if (!buffer_ok(&names, error))
        return false;
    sort_items(names.data, function_count, sizeof(struct span), span_order);
    for (size_t i = 0; i < listed_node_count(graph); i++) {
        const struct listed_node *node = listed_node_at(graph, i);
        struct onnx_node *own = (struct onnx_node *)node->own;
        own->is_call = span_search(node->op, names.data, function_count, sizeof(struct span));
        own->is_extension &= !own->is_call;
    }
    return true;
}

const struct tensor *onnx_constant(const struct onnx_model *model, uint32_t number,
                                   struct span name)
{
    AUTO(buffer_free) struct buffer key = {0};
    while (number) {
        const struct onnx_body *body = onnx_body_at(model, number);
        key.size = 0;
        buffer_add_span(&key, body->name);
        buffer_add_char(&key, '/');
        buffer_add_span(&key, name);
        const struct tensor *tensor = tensor_find(&model->nested, buffer_span(&key));
        /* The names in a function are its own. */
        if (tensor || body->is_function)
            return tensor;
        number = body->parent;
    }
    return tensor_find(&model->graph->model->tensors, name);
}

static bool queue_functions(struct onnx_parser *parser, struct wire model)
{
    for (struct field field; onnx_next(&model, &field) && has_room(parser, 0);) {
        if (field.tag != BYTES_TAG(MODEL_FUNCTION) || field_is_cut(&field))
            continue;
        struct span name =
            wire_keep_name(wire_find(field.body, FUNCTION_NAME), &parser->model->arena);
        struct onnx_body body = {name.size ? name : SPAN("function"), wire_region(field.body),
                                 .is_function = true};
        BUFFER_PUSH(&parser->own->bodies, body);
    }
    return onnx_recover(parser);
}

bool onnx_read_bodies(struct onnx_parser *parser, struct wire model)
{
    struct error *error = parser->reader.error;
    if (!queue_functions(parser, model))
        return false;
    size_t function_count = BUFFER_COUNT(&parser->own->bodies, struct onnx_body);
    for (struct field field; onnx_next(&model, &field);) {
        if (field.tag != BYTES_TAG(MODEL_GRAPH))
            continue;
        parser->own->main = (struct onnx_body){.name = SPAN(""), .region = wire_region(field.body)};
        if (!read_body(parser, parser->own->main))
            return false;
    }
    if (!onnx_recover(parser))
        return false;
    /* Subgraphs join the queue as they are met, so no depth costs any stack. */
    for (size_t i = 0; i < BUFFER_COUNT(&parser->own->bodies, struct onnx_body); i++) {
        struct onnx_body body = BUFFER_ITEMS(&parser->own->bodies, struct onnx_body)[i];
        if (!listed_graph_start_function(parser->own->graph, body.name, error) ||
            !read_body(parser, body))
            return false;
    }
    return buffer_ok(&parser->own->bodies, error) && mark_calls(parser, function_count, error) &&
           buffer_ok(&parser->own->defined, error);
}
