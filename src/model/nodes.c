#include "model/nodes.h"

#include "base/limits.h"
#include "format/fields.h"
#include "model/tensor_list.h"

#include <search.h>

/* A graph with more damage than this is not worth reading on. */
#define MOST_CONTAINED_FAULTS 1000

/* A failure is left in the reader. */
struct scanner {
    struct graph_nodes *result;
    struct reader reader;
    struct arena *arena;
    struct name_budget budget;
    struct buffer nodes;
    struct buffer functions;
    struct buffer ops;
    void *op_tree;
    size_t faults;
};

static void leave_to_arena(void *op)
{
}

static void scanner_free(struct scanner *scanner)
{
    reader_free(&scanner->reader);
    buffer_free(&scanner->nodes);
    buffer_free(&scanner->functions);
    buffer_free(&scanner->ops);
    tdestroy(scanner->op_tree, leave_to_arena);
}

static struct graph_op *find_op(struct scanner *scanner, struct wire body)
{
    struct reader *reader = &scanner->reader;
    struct span name = wire_name(body);
    struct graph_op *const *known = tfind(&name, &scanner->op_tree, span_order);
    if (known || reader->failed)
        return known ? *known : NULL;
    struct graph_op *op = ARENA_NEW(scanner->arena, struct graph_op, 1, reader->error);
    if (!reader_require(reader, op))
        return NULL;
    op->name = wire_keep_name(body, scanner->arena);
    scanner->budget.bytes += name.size;
    buffer_add(&scanner->ops, &op, sizeof(struct graph_op *));
    reader_require(reader,
                   tsearch(op, &scanner->op_tree, span_order) || fail_memory(reader->error));
    return op;
}

static void add_node(struct scanner *scanner, struct wire message, uint32_t body)
{
    struct reader *reader = &scanner->reader;
    struct graph_node node = {
        .offset = message.at, .size = (uint32_t)wire_size(message), .body = body};
    struct wire name = {reader};
    struct wire op_name = {reader};
    if (wire_size(message) > LIMIT_GRAPH_BYTES)
        reader_over_limit(reader, LIMIT_GRAPH_BYTES, "bytes in a node");
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(NODE_NAME))
            name = field.body;
        else if (field.tag == BYTES_TAG(NODE_OP))
            op_name = field.body;
    }
    node.name = wire_keep_name(name, scanner->arena);
    struct graph_op *op = find_op(scanner, op_name);
    if (name_budget_spend(&scanner->budget, node.name, reader)) {
        op->count++;
        node.op = op;
        BUFFER_PUSH(&scanner->nodes, node);
    }
}

/* Notes the first damage and, if it lies within a part whose bounds are known, lets the scan go on.
 */
static void contain_damage(struct scanner *scanner)
{
    struct reader *reader = &scanner->reader;
    if (!reader->failed || reader->error->code != ERROR_DAMAGED)
        return;
    if (!scanner->result->fault)
        scanner->result->fault = arena_fault(scanner->arena, reader->error);
    reader->failed = !scanner->result->fault || ++scanner->faults > MOST_CONTAINED_FAULTS;
}

static void add_function(struct scanner *scanner, struct wire message)
{
    struct wire signature = wire_find(message, FUNCTION_SIGNATURE);
    struct graph_function function = {
        wire_keep_name(wire_find(signature, FUNCTION_SIGNATURE_NAME), scanner->arena),
        wire_region(signature)};
    if (!name_budget_spend(&scanner->budget, function.name, &scanner->reader))
        return;
    BUFFER_PUSH(&scanner->functions, function);
    uint32_t body = (uint32_t)BUFFER_COUNT(&scanner->functions, struct graph_function);
    for (struct wire node; wire_next_body(&message, FUNCTION_NODE, &node); contain_damage(scanner))
        add_node(scanner, node, body);
}

static void scan_graph(struct scanner *scanner, struct wire graph)
{
    /* Functions are listed after the main graph's nodes, wherever they are stored. */
    struct wire libraries = {graph.reader};
    uint64_t start = graph.at;
    for (struct field field; wire_next(&graph, &field); start = graph.at) {
        if (field.tag == BYTES_TAG(GRAPH_NODE))
            add_node(scanner, field.body, 0);
        else if (field.tag == BYTES_TAG(GRAPH_LIBRARY))
            libraries = (struct wire){graph.reader, libraries.end ? libraries.at : start, graph.at};
        else if (field.tag == BYTES_TAG(GRAPH_VERSIONS))
            scanner->result->producer = wire_find_varint(field.body, VERSIONS_PRODUCER);
        contain_damage(scanner);
    }
    contain_damage(scanner);
    scanner->result->main_count = BUFFER_COUNT(&scanner->nodes, struct graph_node);
    for (struct wire library; wire_next_body(&libraries, GRAPH_LIBRARY, &library);
         contain_damage(scanner))
        for (struct wire function; wire_next_body(&library, LIBRARY_FUNCTION, &function);
             contain_damage(scanner))
            add_function(scanner, function);
}

static int op_order(const void *a, const void *b)
{
    return span_order(*(const struct graph_op *const *)a, *(const struct graph_op *const *)b);
}

static void *build_nodes(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    struct graph_nodes *nodes = ARENA_NEW(arena, struct graph_nodes, 1, error);
    if (!nodes)
        return NULL;
    AUTO(scanner_free)
    struct scanner scanner = {nodes, reader_on(graph->graph.source, error), arena};
    scan_graph(&scanner, wire_on(&scanner.reader, graph->graph));
    if (scanner.reader.failed)
        return NULL;
    nodes->source = graph->graph.source;
    nodes->count = BUFFER_COUNT(&scanner.nodes, struct graph_node);
    nodes->function_count = BUFFER_COUNT(&scanner.functions, struct graph_function);
    nodes->op_count = BUFFER_COUNT(&scanner.ops, struct graph_op *);
    sort_items(scanner.ops.data, nodes->op_count, sizeof(struct graph_op *), op_order);
    bool kept = (nodes->nodes = arena_adopt(arena, &scanner.nodes, error)) &&
                (nodes->functions = arena_adopt(arena, &scanner.functions, error)) &&
                (nodes->ops = arena_adopt(arena, &scanner.ops, error));
    return kept ? nodes : NULL;
}

const struct graph_nodes *graph_nodes(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_nodes, graph, error);
}

const struct graph_nodes *graph_nodes_whole(const struct meta_graph *graph, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    return nodes && (!nodes->fault || fail_with(error, nodes->fault)) ? nodes : NULL;
}

struct wire node_attribute(const struct graph_node *node, const char *name, struct reader *reader)
{
    struct wire value = {reader};
    wire_map_find(node_message(node, reader), NODE_ATTR, name, &value);
    return value;
}

struct span node_of_input(struct span input)
{
    return span_before(span_from(input, span_starts_with(input, "^")), ':');
}
