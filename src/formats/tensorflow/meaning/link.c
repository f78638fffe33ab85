#include "formats/tensorflow/meaning/link.h"

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/nodes.h"
#include "formats/tensorflow/meaning/meaning.h"
#include "formats/tensorflow/meaning/names.h"
#include "formats/tensorflow/meaning/traits.h"
#include "model/graph/linker.h"

static int name_then_number(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : ORDER(((const struct named_number *)a)->number,
                         ((const struct named_number *)b)->number);
}

/* The function that a node calls by having its name for an op, or NULL. */
static const struct body *function_of_op(const struct links *links, const struct vertex *vertex)
{
    return vertex->node && !stock_of(vertex) ? links_function(links, vertex->node->op->name) : NULL;
}

static const char *keep_text(struct linker *linker, struct span text)
{
    const char *kept = arena_copy(linker->arena, text, linker->reader.error);
    reader_require(&linker->reader, kept);
    return kept;
}

/* `user` is the node that has that input, or 0. */
static struct edge read_edge(struct linker *linker, const struct body *body, uint32_t user,
                             struct span name)
{
    const struct links *links = linker->links;
    struct output_reference output = parse_output(name);
    struct edge edge = {.vertex = find_vertex(links, body, user, node_of_input(name)),
                        .index = output.index};
    if (edge.vertex == NO_VERTEX) {
        edge.output = keep_text(linker, name);
    } else if (output.name.size) {
        const struct vertex *from = &body->vertices[edge.vertex];
        const struct body *callee = function_of_op(links, from);
        if (callee)
            edge.index =
                number_of(output.name, names_of(links, callee)->results, callee->result_count);
        else if (!stock_of(from) || stock_of(from)->outputs[0])
            edge.output = keep_text(linker, output.name);
    }
    return edge;
}

static void add_block(struct linker *linker, struct wire key, struct wire call)
{
    struct block block = {
        .body = links_function(linker->links, wire_name(wire_find(call, FUNCTION_CALL_NAME)))};
    if (block.body && linker_spend(linker)) {
        block.label = wire_keep_name(key, linker->arena);
        BUFFER_PUSH(&linker->blocks, block);
    }
}

static bool asks_for_xla(struct wire attribute)
{
    return span_is(wire_name(wire_find(attribute, ENTRY_KEY)), "_XlaMustCompile") &&
           wire_find_varint(wire_find(attribute, ENTRY_VALUE), ATTR_BOOL);
}

static void read_attribute(struct linker *linker, struct vertex *vertex, struct wire entry)
{
    struct wire key = wire_find(entry, ENTRY_KEY);
    if (span_starts_with(wire_name(key), "_")) {
        vertex->needs_xla |= asks_for_xla(entry);
        return;
    }
    struct wire value = wire_find(entry, ENTRY_VALUE);
    for (struct field field; wire_next(&value, &field);) {
        if (field.tag == BYTES_TAG(ATTR_FUNCTION))
            add_block(linker, key, field.body);
        else if (field.tag == BYTES_TAG(ATTR_LIST))
            for (struct wire call; wire_next_body(&field.body, ATTR_LIST_FUNCTION, &call);)
                add_block(linker, key, call);
    }
}

/* Attributes come in any order. This one puts "then" before "else", and "cond" before "body". */
static int label_descending(const void *a, const void *b)
{
    return span_order(b, a);
}

static void link_node(struct linker *linker, struct body *body, struct vertex *vertex)
{
    struct wire message = node_message(vertex->node, &linker->reader);
    struct span op = vertex->node->op->name;
    struct block called = {.body = function_of_op(linker->links, vertex)};
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(NODE_INPUT) && linker_spend(linker)) {
            struct span name = wire_name(field.body);
            struct edge edge = read_edge(linker, body, (uint32_t)(vertex - body->vertices), name);
            BUFFER_PUSH(span_starts_with(name, "^") ? &linker->control : &linker->data, edge);
        } else if (field.tag == BYTES_TAG(NODE_ATTR) && !called.body) {
            read_attribute(linker, vertex, field.body);
        }
    }
    if (called.body) {
        BUFFER_PUSH(&linker->blocks, called);
        vertex->kind = VERTEX_CALL;
    }
    if (linker->blocks.size > sizeof called)
        linker->blocks.failed |= !sort_stably(&linker->blocks, sizeof called, label_descending);
    linker_connect(linker, body, vertex);
    vertex->needs_xla |= span_is(op, "XlaCallModule") || span_starts_with(op, "XlaLaunch");

    const struct tensor_set *weights = tf_graph_of(linker->links->graph)->weights;
    if (weights && vertex->kind == VERTEX_CONSTANT)
        vertex_hold(vertex, tensor_find(weights, vertex->node->name));
}

/* The edge that an entry of a function's results or effects names. */
static struct edge read_entry(struct linker *linker, const struct body *body, struct wire entry)
{
    return read_edge(linker, body, 0, wire_name(wire_find(entry, ENTRY_VALUE)));
}

static void link_results(struct linker *linker, struct body *body, struct wire function)
{
    for (struct field field; wire_next(&function, &field) && linker_spend(linker);) {
        if (field.tag == BYTES_TAG(FUNCTION_RESULT)) {
            uint32_t result = number_of(wire_name(wire_find(field.body, ENTRY_KEY)),
                                        names_of(linker->links, body)->results, body->result_count);
            if (result != NO_VERTEX)
                linker_set_result(linker, body, result, read_entry(linker, body, field.body));
        } else if (field.tag == BYTES_TAG(FUNCTION_EFFECT)) {
            struct edge edge = read_entry(linker, body, field.body);
            BUFFER_PUSH(&linker->control, edge);
        } else if (field.tag == BYTES_TAG(FUNCTION_ATTR)) {
            body->needs_xla |= asks_for_xla(field.body);
        }
    }
    linker_connect(linker, body, &body->vertices[effects_vertex(body)]);
}

static uint32_t count_arguments(struct linker *linker, struct wire signature, uint32_t field)
{
    uint32_t count = 0;
    for (struct wire argument;
         wire_next_body(&signature, field, &argument) && linker_spend(linker);)
        count++;
    return count;
}

static void name_arguments(struct linker *linker, struct wire signature, uint32_t field,
                           struct named_number *names, uint32_t first_number)
{
    for (struct wire argument; wire_next_body(&signature, field, &argument); names++) {
        names->name = wire_keep_name(wire_find(argument, ARGUMENT_NAME), linker->arena);
        names->number = first_number++;
    }
}

static void outline_body(struct linker *linker, struct body *body, struct wire signature)
{
    uint32_t argument_count = count_arguments(linker, signature, FUNCTION_SIGNATURE_INPUT);
    uint32_t result_count = count_arguments(linker, signature, FUNCTION_SIGNATURE_OUTPUT);
    size_t named = (size_t)body->node_count + argument_count;
    struct body_names *names = names_of(linker->links, body);
    names->vertices = linker_allocate(linker, named, sizeof *names->vertices);
    names->results = linker_allocate(linker, result_count, sizeof *names->results);
    if (!linker_outline(linker, body, argument_count, result_count))
        return;
    for (uint32_t i = 0; i < body->node_count; i++)
        names->vertices[i] =
            (struct named_number){.name = body->vertices[i].node->name, .number = i};
    name_arguments(linker, signature, FUNCTION_SIGNATURE_INPUT, names->vertices + body->node_count,
                   body->node_count);
    name_arguments(linker, signature, FUNCTION_SIGNATURE_OUTPUT, names->results, 0);
    sort_items(names->vertices, named, sizeof *names->vertices, name_then_number);
    sort_items(names->results, result_count, sizeof *names->results, name_then_number);
}

static void outline_bodies(struct linker *linker)
{
    struct links *links = linker->links;
    const struct graph_nodes *nodes = links->nodes;
    struct graph_names *names = linker_allocate(linker, 1, sizeof *names);
    if (!names)
        return;
    links->own = names;
    names->of_body = linker_allocate(linker, nodes->function_count + 1, sizeof *names->of_body);
    names->functions = linker_allocate(linker, nodes->function_count, sizeof *names->functions);
    for (uint32_t i = 0; i <= nodes->function_count && linker_spend(linker); i++) {
        struct region signature = i ? nodes->functions[i - 1].signature : (struct region){0};
        outline_body(linker, &links->bodies[i], wire_on(&linker->reader, signature));
        if (i)
            names->functions[i - 1] =
                (struct named_number){.name = nodes->functions[i - 1].name, .number = i};
    }
    if (!linker->reader.failed)
        sort_items(names->functions, nodes->function_count, sizeof *names->functions,
                   name_then_number);
}

static void link_nodes(struct linker *linker, struct body *body)
{
    for (uint32_t i = 0; i < body->node_count && linker_spend(linker); i++)
        link_node(linker, body, &body->vertices[i]);
}

static void link_bodies(struct linker *linker, struct wire graph)
{
    struct body *body = linker->links->bodies;
    const struct body *last = body + linker->links->nodes->function_count;
    link_nodes(linker, body);
    for (struct wire library; body < last && wire_next_body(&graph, GRAPH_LIBRARY, &library);) {
        for (struct wire function;
             body < last && wire_next_body(&library, LIBRARY_FUNCTION, &function);) {
            link_nodes(linker, ++body);
            link_results(linker, body, function);
        }
    }
}

static void link_prelude(struct linker *linker, struct span prelude)
{
    struct body *body = linker->links->bodies;
    struct edge edge = links_find(linker->links, prelude);
    BUFFER_PUSH(&linker->control, edge);
    linker_connect(linker, body, &body->vertices[effects_vertex(body)]);
}

static void *build_links(const void *subject, struct arena *arena, struct error *error)
{
    const struct tf_graph *graph = tf_graph_of(subject);
    AUTO(linker_free) struct linker linker = {0};
    if (!linker_start(&linker, subject, &tf_graph_dialect, arena, error))
        return NULL;
    const struct graph_nodes *nodes = linker.links->nodes;
    for (size_t i = 0; i < nodes->op_count && linker_spend(&linker); i++)
        linker.traits[nodes->ops[i]->number] = tf_op_traits(nodes->ops[i]->name);
    outline_bodies(&linker);
    if (linker.reader.failed)
        return NULL;
    link_bodies(&linker, wire_on(&linker.reader, graph->graph));
    if (graph->prelude.size)
        link_prelude(&linker, graph->prelude);
    return linker_finish(&linker);
}

const struct links *tf_links(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_links, graph, error);
}
