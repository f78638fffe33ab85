#include "formats/tensorflow/graph/nodes.h"

#include "base/limits.h"
#include "formats/tensorflow/fields.h"

/* A graph with more damage than this is not worth reading on. */
#define MOST_CONTAINED_FAULTS 1000

/* A failure is left in the reader. */
struct scanner {
    struct node_list *list;
    struct reader reader;
    struct buffer name; /* of a node, while its op is read */
    size_t faults;
};

static void scanner_free(struct scanner *scanner)
{
    reader_free(&scanner->reader);
    buffer_free(&scanner->name);
}

static void add_node(struct scanner *scanner, struct wire message)
{
    struct reader *reader = &scanner->reader;
    struct region whole = wire_region(message);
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
    scanner->name.size = 0;
    buffer_add_span(&scanner->name, wire_name(name));
    struct span op = wire_name(op_name);
    if (!reader->failed)
        reader_require(reader,
                       buffer_ok(&scanner->name, reader->error) &&
                           node_list_add(scanner->list, buffer_span(&scanner->name), op,
                                         whole.offset, (uint32_t)whole.size, reader->error));
}

/* Notes the first damage and, if it lies within a part whose bounds are known, lets the scan go on.
 */
static void contain_damage(struct scanner *scanner)
{
    struct reader *reader = &scanner->reader;
    if (!reader->failed || reader->error->code != ERROR_DAMAGED)
        return;
    if (!scanner->list->result->fault)
        scanner->list->result->fault = arena_fault(scanner->list->arena, reader->error);
    reader->failed = !scanner->list->result->fault || ++scanner->faults > MOST_CONTAINED_FAULTS;
}

static void add_function(struct scanner *scanner, struct wire message)
{
    struct wire signature = wire_find(message, FUNCTION_SIGNATURE);
    struct reader *reader = &scanner->reader;
    struct span name = wire_name(wire_find(signature, FUNCTION_SIGNATURE_NAME));
    if (reader->failed ||
        !reader_require(reader, node_list_add_function(scanner->list, name, wire_region(signature),
                                                       reader->error)))
        return;
    for (struct wire node; wire_next_body(&message, FUNCTION_NODE, &node); contain_damage(scanner))
        add_node(scanner, node);
}

static void scan_graph(struct scanner *scanner, struct wire graph)
{
    /* Functions are listed after the main graph's nodes, wherever they are stored. */
    struct wire libraries = {graph.reader};
    uint64_t start = graph.at;
    for (struct field field; wire_next(&graph, &field); start = graph.at) {
        if (field.tag == BYTES_TAG(GRAPH_NODE))
            add_node(scanner, field.body);
        else if (field.tag == BYTES_TAG(GRAPH_LIBRARY))
            libraries = (struct wire){graph.reader, libraries.end ? libraries.at : start, graph.at};
        else if (field.tag == BYTES_TAG(GRAPH_VERSIONS))
            scanner->list->result->producer = wire_find_varint(field.body, VERSIONS_PRODUCER);
        contain_damage(scanner);
    }
    contain_damage(scanner);
    for (struct wire library; wire_next_body(&libraries, GRAPH_LIBRARY, &library);
         contain_damage(scanner))
        for (struct wire function; wire_next_body(&library, LIBRARY_FUNCTION, &function);
             contain_damage(scanner))
            add_function(scanner, function);
}

bool scan_nodes(const struct meta_graph *graph, struct node_list *list, struct error *error)
{
    struct region region = tf_graph_of(graph)->graph;
    AUTO(scanner_free) struct scanner scanner = {list, reader_on(region.source, error)};
    list->result->source = region.source;
    scan_graph(&scanner, wire_on(&scanner.reader, region));
    return !scanner.reader.failed;
}

void visit_inputs(const struct meta_graph *graph, const struct graph_node *node,
                  struct reader *reader, input_visitor *visit, void *context)
{
    struct wire message = node_message(node, reader);
    for (struct wire input; wire_next_body(&message, NODE_INPUT, &input);)
        if (!visit(context, wire_name(input)))
            return;
}

struct span node_device(const struct graph_node *node, struct reader *reader)
{
    return wire_name(wire_find(node_message(node, reader), NODE_DEVICE));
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
