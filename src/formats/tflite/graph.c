/* The ops of every subgraph, and the signatures. A node is named after its first output. */
#include "base/limits.h"
#include "formats/tflite/parser.h"

struct op_code {
    struct span name;
    uint32_t builtin;
};

struct graph_parser {
    struct tflite_parser *parser;
    struct listed_graph *graph;
    struct arena *arena;
    struct op_code *codes;
    size_t code_count;
};

static struct span numbered(struct graph_parser *state, const char *stem, size_t number)
{
    const char *text = arena_printf(state->arena, state->parser->error, "%s%zu", stem, number);
    return flatbuffer_require(state->parser->buffer, text) ? span_of(text) : SPAN("");
}

static struct op_code read_op_code(struct graph_parser *state, struct flat_table table)
{
    /* The byte came first, and could not number all ops. */
    int32_t narrow = (int32_t)flat_number(table, OP_CODE_SHORT_BUILTIN, 1);
    int32_t wide = flat_int(table, OP_CODE_BUILTIN);
    struct op_code code = {flat_string(table, OP_CODE_CUSTOM_NAME, LIMIT_NAME_BYTES, state->arena),
                           (uint32_t)MAX(narrow, wide)};
    const char *name = tflite_builtin_name(code.builtin);
    if (code.builtin != BUILTIN_CUSTOM || !code.name.size)
        code.name = name ? span_of(name) : numbered(state, "BUILTIN_", code.builtin);
    return code;
}

static void read_op_codes(struct graph_parser *state)
{
    struct tflite_parser *parser = state->parser;
    struct flat_vector tables = flat_tables(parser->root, MODEL_OP_CODES);
    uint64_t damage = parser->buffer->damage;
    state->codes = parser_array(parser, &parser->scratch, tables.count, sizeof *state->codes);
    /* A code that could not be read would pass for ADD. */
    for (size_t i = 0; i < tables.count && !parser->buffer->failed; i++) {
        state->codes[i] = read_op_code(state, flat_table_at(tables, i));
        if (parser->buffer->damage != damage)
            return;
        state->code_count++;
    }
}

static struct span name_of(struct graph_parser *state, const struct tflite_subgraph *subgraph,
                           struct tflite_tensor *tensor)
{
    if (tensor->key.size)
        return tensor->key;
    if (!tensor->name.size) {
        const char *text =
            arena_printf(state->arena, state->parser->error, "#%td.%td",
                         subgraph - state->parser->subgraphs, tensor - subgraph->tensors);
        if (flatbuffer_require(state->parser->buffer, text))
            tensor->name = span_of(text);
    }
    return tensor->name;
}

static struct names read_names(struct graph_parser *state, const struct tflite_subgraph *subgraph,
                               struct flat_vector indexes)
{
    struct span *names = parser_array(state->parser, state->arena, indexes.count, sizeof *names);
    if (!names)
        return (struct names){0};
    for (size_t i = 0; i < indexes.count; i++) {
        int32_t index = flat_int_at(indexes, i);
        struct tflite_tensor *tensor = subgraph_tensor(subgraph, index);
        if (!tensor && index != -1)
            flat_reject(indexes);
        names[i] = tensor ? name_of(state, subgraph, tensor) : SPAN("");
    }
    return (struct names){names, indexes.count};
}

/* A dynamic-range model too does these to its quantized weights, before it dequantizes them. */
static bool only_selects(struct span op)
{
    return span_among(op, WORDS("EMBEDDING_LOOKUP", "GATHER", "GATHER_ND", "RESHAPE", "TRANSPOSE"));
}

static struct tflite_node classify(const struct op_code *code, const struct tflite_tensor *output)
{
    struct tflite_node node = {.is_custom = code->builtin == BUILTIN_CUSTOM,
                               .is_unknown = !tflite_builtin_name(code->builtin)};
    if (output && code->builtin != BUILTIN_QUANTIZE && code->builtin != BUILTIN_DEQUANTIZE &&
        code->builtin != BUILTIN_DENSIFY) {
        node.quantized_dtype =
            output->is_quantized && !only_selects(code->name) ? output->dtype : DTYPE_INVALID;
        node.gives_floats = !output->is_quantized && dtype_of(output->dtype)->kind == KIND_FLOAT;
    }
    return node;
}

static void add_node(struct graph_parser *state, const struct tflite_subgraph *subgraph,
                     struct flat_table table, size_t position)
{
    struct tflite_parser *parser = state->parser;
    struct flat_vector outputs = flat_vector(table, OPERATOR_OUTPUTS, 4);
    uint32_t code = (uint32_t)flat_int(table, OPERATOR_CODE);
    if (!table.at || code >= state->code_count) {
        flat_reject((struct flat_vector){parser->buffer, table.at});
        return;
    }
    flat_child(table, OPERATOR_OPTIONS); /* only to see that they are there */
    struct tflite_node *own = parser_array(parser, state->arena, 1, sizeof *own);
    struct listed_node node = {.op = state->codes[code].name, .own = own};
    node.inputs = read_names(state, subgraph, flat_vector(table, OPERATOR_INPUTS, 4));
    node.outputs = read_names(state, subgraph, outputs);
    node.name = names_at(node.outputs, 0);
    if (!node.name.size)
        node.name = numbered(state, "op_", position);
    if (parser->buffer->failed)
        return;
    *own = classify(&state->codes[code],
                    subgraph_tensor(subgraph, outputs.count ? flat_int_at(outputs, 0) : -1));
    flatbuffer_require(parser->buffer, listed_graph_add(state->graph, node, parser->error));
}

static void add_nodes(struct graph_parser *state, size_t number)
{
    struct flatbuffer *buffer = state->parser->buffer;
    const struct tflite_subgraph *subgraph = &state->parser->subgraphs[number];
    struct flat_vector tables = flat_tables(subgraph->table, SUBGRAPH_OPERATORS);
    struct span name = flat_string(subgraph->table, SUBGRAPH_NAME, LIMIT_NAME_BYTES, state->arena);
    if (!name.size)
        name = numbered(state, "subgraph_", number);
    if (number && !buffer->failed)
        flatbuffer_require(buffer, listed_graph_start_function(state->graph, name, buffer->error));
    for (size_t i = 0; i < tables.count && !buffer->failed; i++)
        add_node(state, subgraph, flat_table_at(tables, i), i);
}

/* False if there is no such tensor, or it is damaged. */
static bool read_port(struct graph_parser *state, const struct tflite_subgraph *subgraph,
                      int32_t index, struct signature_tensor *port)
{
    struct tflite_tensor *tensor = subgraph_tensor(subgraph, index);
    if (!tensor || tensor->is_damaged)
        return false;
    struct flat_vector dims = flat_vector(tensor->table, TENSOR_SHAPE_SIGNATURE, 4);
    port->key = port->name = tensor->name.size ? tensor->name : name_of(state, subgraph, tensor);
    port->number = (uint32_t)index;
    port->dtype = tensor->dtype;
    port->shape = tflite_shape(state->parser,
                               dims.count ? dims : flat_vector(tensor->table, TENSOR_SHAPE, 4));
    port->quantization = tflite_quantization(state->parser, NULL, tensor, port->shape);
    return true;
}

/* The entries are aliases of tensors, or else their indexes. */
/* From 1, or 0. The buffer's limit on reading bounds the search. */
static uint32_t position_of(const struct tflite_subgraph *subgraph, enum side side, int32_t tensor)
{
    struct flat_vector ports = flat_vector(subgraph->table, SUBGRAPH_INPUTS + side, sizeof tensor);
    for (uint32_t i = 0; i < ports.count && !ports.buffer->failed; i++)
        if (flat_int_at(ports, i) == tensor)
            return i + 1;
    return 0;
}

static void read_side(struct graph_parser *state, const struct tflite_subgraph *subgraph,
                      struct flat_vector entries, bool are_aliases, struct signature *signature,
                      enum side side)
{
    struct signature_tensor *ports =
        parser_array(state->parser, state->arena, entries.count, sizeof *ports);
    size_t count = 0;
    for (size_t i = 0; i < entries.count && !entries.buffer->failed; i++) {
        struct flat_table alias =
            are_aliases ? flat_table_at(entries, i) : (struct flat_table){entries.buffer};
        int32_t index = are_aliases ? flat_int(alias, ALIAS_TENSOR) : flat_int_at(entries, i);
        if ((are_aliases && !alias.at) || !read_port(state, subgraph, index, &ports[count])) {
            flat_reject(entries);
            continue;
        }
        ports[count].position = are_aliases ? position_of(subgraph, side, index) : (uint32_t)i + 1;
        if (are_aliases)
            ports[count].key = flat_string(alias, ALIAS_NAME, LIMIT_NAME_BYTES, state->arena);
        count++;
    }
    signature->sides[side].tensors = ports;
    signature->sides[side].count = count;
}

/* The first subgraph as it is, in the order that an interpreter numbers its inputs and outputs. */
static void add_main(struct graph_parser *state, bool is_signature)
{
    const struct tflite_subgraph *subgraph = state->parser->subgraphs;
    struct signature signature = {.key = SPAN("main")};
    for (enum side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++) {
        read_side(state, subgraph, flat_vector(subgraph->table, SUBGRAPH_INPUTS + side, 4), false,
                  &signature, side);
        listed_graph_add_endpoints(state->graph, side, signature.sides[side].tensors,
                                   signature.sides[side].count);
    }
    if (is_signature)
        listed_graph_add_signature(state->graph, signature);
}

static void add_signatures(struct graph_parser *state)
{
    struct tflite_parser *parser = state->parser;
    struct flat_vector tables = flat_tables(parser->root, MODEL_SIGNATURES);
    if (parser->subgraph_count && parser->subgraphs->table.at)
        add_main(state, !tables.count);
    for (size_t i = 0; i < tables.count && !parser->buffer->failed; i++) {
        struct flat_table table = flat_table_at(tables, i);
        uint32_t number = (uint32_t)flat_int(table, SIGNATURE_SUBGRAPH);
        if (!table.at || number >= parser->subgraph_count) {
            flat_reject(tables);
            continue;
        }
        struct signature signature = {
            .key = flat_string(table, SIGNATURE_KEY, LIMIT_NAME_BYTES, state->arena),
            .body = number};
        for (enum side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++)
            read_side(state, &parser->subgraphs[number],
                      flat_tables(table, SIGNATURE_INPUTS + side), true, &signature, side);
        listed_graph_add_signature(state->graph, signature);
    }
}

bool tflite_read_graph(struct tflite_parser *parser, struct listed_graph *graph)
{
    struct graph_parser state = {parser, graph, &parser->model->arena};
    graph->own = parser->constants;
    graph->link = tflite_link;
    read_op_codes(&state);
    for (size_t i = 0; i < parser->subgraph_count && !parser->buffer->failed; i++)
        add_nodes(&state, i);
    add_signatures(&state);
    return !parser->buffer->failed;
}
