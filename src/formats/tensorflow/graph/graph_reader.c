#include "formats/tensorflow/graph/graph_reader.h"

#include "formats/protobuf/message.h"
#include "formats/protobuf/text_printer.h"
#include "formats/tensorflow/graph/collection.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/graph/dialect.h"
#include "formats/tensorflow/graph/endpoints.h"
#include "formats/tensorflow/meaning/link.h"
#include "formats/tensorflow/serving/needs.h"
#include "formats/tensorflow/types.h"
#include "graph.pb-c.h"

static bool print_node(const struct meta_graph *graph, const struct graph_node *node,
                       struct buffer *out, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(tf_graph_of(graph)->graph.source, error);
    return text_print(out, node_message(node, &reader), &tf__node__descriptor, &tf_dialect);
}

/* Without a type of its own, an argument takes that of an attribute at each call. */
static void add_arguments(struct buffer *endpoints, const char *kind, Tf__Argument **arguments,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct endpoint argument = {kind, span_of_bytes(arguments[i]->name),
                                    .dtype = dtype_from_tf((uint32_t)arguments[i]->type)};
        BUFFER_PUSH(endpoints, argument);
    }
}

static bool list_arguments(const struct meta_graph *graph, const struct graph_function *function,
                           struct buffer *endpoints, struct arena *arena, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(function->signature.source, error);
    const Tf__FunctionSignature *signature = message_unpack(
        wire_on(&reader, function->signature), &tf__function_signature__descriptor, arena);
    if (!signature)
        return false;
    add_arguments(endpoints, "input", signature->input_arg, signature->n_input_arg);
    add_arguments(endpoints, "output", signature->output_arg, signature->n_output_arg);
    return true;
}

const struct graph_reader tf_graph_reader = {
    .scan = scan_nodes,
    .inputs = visit_inputs,
    .endpoints = find_endpoints,
    .links = tf_links,
    .device = node_device,
    .arguments = list_arguments,
    .print_node = print_node,
    .print_collection = print_collection,
    .constants = graph_constants,
    .needs = graph_needs,
};
