#include "formats/tensorflow/graph/links.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/nodes.h"
#include "model/nodes.h"

#include <ctype.h>

#define NODES_NEARBY 4

static enum vertex_kind kind_of_op(struct span op)
{
    static const struct {
        enum vertex_kind kind;
        const char *ops[9];
    } kinds[] = {
        {VERTEX_CONSTANT, {"Const", "HostConst"}},
        {VERTEX_IDENTITY, {"Identity", "IdentityN", "PlaceholderWithDefault", "RefIdentity"}},
        {VERTEX_VARIABLE, {"VarHandleOp", "Variable", "VariableV2"}},
        {VERTEX_TABLE,
         {"AnonymousHashTable", "HashTable", "HashTableV2", "Iterator", "IteratorV2"}},
        {VERTEX_TABLE,
         {"MutableDenseHashTable", "MutableDenseHashTableV2", "MutableHashTable",
          "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "MutableHashTableV2"}},
        {VERTEX_PLACEHOLDER, {"Placeholder", "PlaceholderV2"}},
        {VERTEX_NO_OP, {"NoOp"}},
        {VERTEX_CALL, {"PartitionedCall", "StatefulPartitionedCall"}},
        {VERTEX_BRANCH, {"Case", "If", "RemoteCall", "StatelessCase", "StatelessIf", "XlaIf"}},
        {VERTEX_LOOP, {"StatelessWhile", "While", "XlaWhile"}},
        {VERTEX_WRAPPER, {"BatchFunction", "TPUPartitionedCall", "XlaLaunch", "XlaLaunchV2"}},
        {VERTEX_SWITCH, {"RefSwitch", "Switch"}},
        {VERTEX_MERGE, {"Merge", "RefMerge"}},
        {VERTEX_ENTER, {"Enter", "RefEnter"}},
        {VERTEX_EXIT, {"Exit", "RefExit"}},
        {VERTEX_NEXT_ITERATION, {"NextIteration", "RefNextIteration"}},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (span_among(op, kinds[i].ops))
            return kinds[i].kind;
    return VERTEX_OP;
}

/* A failure is left in the reader. */
struct linker {
    struct links *links;
    struct arena *arena;
    struct reader reader;
    struct buffer data;
    struct buffer control;
    struct buffer blocks;
    uint64_t spent;
};

static void linker_free(struct linker *linker)
{
    reader_free(&linker->reader);
    buffer_free(&linker->data);
    buffer_free(&linker->control);
    buffer_free(&linker->blocks);
}

static void *allocate(struct linker *linker, size_t count, size_t size)
{
    return reader_allocate(&linker->reader, linker->arena, count, size);
}

static bool spend(struct linker *linker)
{
    struct reader *reader = &linker->reader;
    if (++linker->spent > LIMIT_WALK)
        return reader_over_limit(reader, LIMIT_WALK, "nodes and edges");
    return reader_require(reader, linker->spent % 4096 || keep_going(reader->error));
}

static uint32_t number_of(struct span name, const struct named_number *items, size_t count)
{
    const struct named_number *found = span_search(name, items, count, sizeof *items);
    return found ? found->number : NO_VERTEX;
}

static int name_then_number(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order
                 : ORDER(((const struct named_number *)a)->number,
                         ((const struct named_number *)b)->number);
}

const struct body *links_function(const struct links *links, struct span name)
{
    uint32_t number = number_of(name, links->functions, links->nodes->function_count);
    return number == NO_VERTEX ? NULL : &links->bodies[number];
}

/* Most inputs lie just before the node that uses them, where a search would not look first. */
static uint32_t find_vertex(const struct body *body, uint32_t user, struct span name)
{
    for (uint32_t back = 1; back <= MIN(user, NODES_NEARBY); back++)
        if (span_equal(body->vertices[user - back].node->name, name))
            return user - back;
    return number_of(name, body->by_name, body->node_count + body->argument_count);
}

/* "node", "node:1", or in a function "node:output:1". The output's name is empty if it has none. */
static struct edge parse_edge(const struct body *body, uint32_t user, struct span name,
                              struct span *output)
{
    struct span node = node_of_input(name);
    struct span rest = span_from(name, span_before(name, ':').size + 1);
    struct span digits = span_after_last(rest, ':');
    struct edge edge = {find_vertex(body, user, node)};
    *output = rest.size && !isdigit((uint8_t)rest.data[0]) ? span_before(rest, ':') : SPAN("");
    for (size_t i = 0; i < MIN(digits.size, 9) && isdigit((uint8_t)digits.data[i]); i++)
        edge.index = 10 * edge.index + (uint32_t)(digits.data[i] - '0');
    return edge;
}

struct edge links_find(const struct links *links, struct span tensor)
{
    struct span output;
    return parse_edge(links->bodies, 0, tensor, &output);
}

/* `user` is the node that has that input, or 0. */
static struct edge read_edge(struct linker *linker, const struct body *body, uint32_t user,
                             struct span name)
{
    struct span output;
    struct edge edge = parse_edge(body, user, name, &output);
    const struct vertex *from = edge.vertex == NO_VERTEX ? NULL : &body->vertices[edge.vertex];
    const struct body *callee = NULL;
    if (from && from->node && !from->stock)
        callee = links_function(linker->links, from->node->op->name);
    if (callee && output.size) {
        edge.index = number_of(output, callee->results_by_name, callee->result_count);
    } else if (!from || (output.size && (!from->stock || from->stock->outputs[0]))) {
        edge.output = arena_copy(linker->arena, from ? output : name, linker->reader.error);
        reader_require(&linker->reader, edge.output);
    }
    return edge;
}

static int vertex_order(const void *a, const void *b)
{
    return ORDER(((const struct edge *)a)->vertex, ((const struct edge *)b)->vertex);
}

static void *keep_items(struct linker *linker, struct buffer *items)
{
    void *kept = items->size ? allocate(linker, items->size, 1) : NULL;
    if (reader_require(&linker->reader, buffer_ok(items, linker->reader.error)) && kept)
        memcpy(kept, items->data, items->size);
    items->size = 0;
    return kept;
}

/* Control inputs are listed by their generated names, so they are put in the nodes' order. */
static void keep_edges(struct linker *linker, struct body *body, struct vertex *vertex)
{
    sort_items(linker->control.data, BUFFER_COUNT(&linker->control, struct edge),
               sizeof(struct edge), vertex_order);
    vertex->data_count = (uint32_t)BUFFER_COUNT(&linker->data, struct edge);
    buffer_add_span(&linker->data, buffer_span(&linker->control));
    linker->data.failed |= linker->control.failed;
    linker->control.size = 0;
    vertex->edge_count = (uint32_t)BUFFER_COUNT(&linker->data, struct edge);
    vertex->edges = keep_items(linker, &linker->data);
    body->edge_count += vertex->edge_count;
}

static void add_block(struct linker *linker, struct wire key, struct wire call)
{
    struct block block = {
        .body = links_function(linker->links, wire_name(wire_find(call, FUNCTION_CALL_NAME)))};
    if (block.body && spend(linker)) {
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
    struct reader *reader = &linker->reader;
    struct wire message = node_message(vertex->node, reader);
    struct span op = vertex->node->op->name;
    struct block called = {.body = vertex->stock ? NULL : links_function(linker->links, op)};
    for (struct field field; wire_next(&message, &field);) {
        if (field.tag == BYTES_TAG(NODE_INPUT) && spend(linker)) {
            struct span name = wire_name(field.body);
            struct edge edge = read_edge(linker, body, (uint32_t)(vertex - body->vertices), name);
            BUFFER_PUSH(span_starts_with(name, "^") ? &linker->control : &linker->data, edge);
        } else if (field.tag == BYTES_TAG(NODE_ATTR) && !called.body) {
            read_attribute(linker, vertex, field.body);
        }
    }
    keep_edges(linker, body, vertex);
    if (called.body)
        BUFFER_PUSH(&linker->blocks, called);
    if (linker->blocks.size > sizeof called)
        linker->blocks.failed |= !sort_stably(&linker->blocks, sizeof called, label_descending);
    vertex->block_count = (uint32_t)BUFFER_COUNT(&linker->blocks, struct block);
    vertex->blocks = keep_items(linker, &linker->blocks);
    vertex->kind = called.body ? VERTEX_CALL : kind_of_op(op);
    vertex->needs_xla |= span_is(op, "XlaCallModule") || span_starts_with(op, "XlaLaunch");
    if ((vertex->kind == VERTEX_CALL && vertex->block_count != 1) ||
        (vertex->kind == VERTEX_LOOP && vertex->block_count != 2))
        vertex->kind = VERTEX_OP;
}

static void link_results(struct linker *linker, struct body *body, struct wire function)
{
    for (struct field field; wire_next(&function, &field) && spend(linker);) {
        if (field.tag == BYTES_TAG(FUNCTION_RESULT)) {
            uint32_t result = number_of(wire_name(wire_find(field.body, ENTRY_KEY)),
                                        body->results_by_name, body->result_count);
            struct edge edge =
                read_edge(linker, body, 0, wire_name(wire_find(field.body, ENTRY_VALUE)));
            struct edge *kept = result == NO_VERTEX ? NULL : allocate(linker, 1, sizeof edge);
            if (kept) {
                *kept = edge;
                body->vertices[result_vertex(body, result)] = (struct vertex){
                    .kind = VERTEX_RESULT, .edges = kept, .data_count = 1, .edge_count = 1};
            }
        } else if (field.tag == BYTES_TAG(FUNCTION_EFFECT)) {
            struct edge edge =
                read_edge(linker, body, 0, wire_name(wire_find(field.body, ENTRY_VALUE)));
            BUFFER_PUSH(&linker->control, edge);
        } else if (field.tag == BYTES_TAG(FUNCTION_ATTR)) {
            body->needs_xla |= asks_for_xla(field.body);
        }
    }
    keep_edges(linker, body, &body->vertices[effects_vertex(body)]);
}

/* Names them if `names` is not NULL, numbered from `first`. Returns how many there are. */
static uint32_t list_arguments(struct linker *linker, struct wire signature, uint32_t field,
                               struct named_number *names, uint32_t first)
{
    uint32_t count = 0;
    for (struct wire argument; wire_next_body(&signature, field, &argument); count++) {
        if (names)
            names[count] = (struct named_number){
                wire_keep_name(wire_find(argument, ARGUMENT_NAME), linker->arena), first + count};
        else
            spend(linker);
    }
    return count;
}

static void outline_body(struct linker *linker, struct body *body, const struct graph_node *nodes,
                         struct wire signature)
{
    body->argument_count = list_arguments(linker, signature, FUNCTION_SIGNATURE_INPUT, NULL, 0);
    body->result_count = list_arguments(linker, signature, FUNCTION_SIGNATURE_OUTPUT, NULL, 0);
    size_t named = (size_t)body->node_count + body->argument_count;
    body->vertices = allocate(linker, vertex_count(body), sizeof *body->vertices);
    body->by_name = allocate(linker, named, sizeof *body->by_name);
    body->results_by_name = allocate(linker, body->result_count, sizeof *body->by_name);
    if (!body->vertices || !body->by_name || !body->results_by_name)
        return;
    for (uint32_t i = 0; i < body->node_count; i++) {
        body->by_name[i] = (struct named_number){nodes[i].name, i};
        body->vertices[i] = (struct vertex){&nodes[i], stock_op(nodes[i].op->name)};
    }
    for (uint32_t i = body->node_count; i < effects_vertex(body); i++)
        body->vertices[i].kind = i < named ? VERTEX_ARGUMENT : VERTEX_RESULT;
    body->vertices[effects_vertex(body)].kind = VERTEX_NO_OP;
    body->vertices[before_vertex(body)].kind = VERTEX_BEFORE;
    body->vertices[whole_vertex(body)].kind = VERTEX_WHOLE;
    list_arguments(linker, signature, FUNCTION_SIGNATURE_INPUT, body->by_name + body->node_count,
                   body->node_count);
    list_arguments(linker, signature, FUNCTION_SIGNATURE_OUTPUT, body->results_by_name, 0);
    sort_items(body->by_name, named, sizeof *body->by_name, name_then_number);
    sort_items(body->results_by_name, body->result_count, sizeof *body->by_name, name_then_number);
}

static void outline_bodies(struct linker *linker)
{
    struct links *links = linker->links;
    const struct graph_nodes *nodes = links->nodes;
    const struct graph_node *first = nodes->nodes;
    for (size_t i = 0; i < nodes->count; i++)
        links->bodies[nodes->nodes[i].body].node_count++;
    for (uint32_t i = 0; i <= nodes->function_count && spend(linker); i++) {
        struct region signature = i ? nodes->functions[i - 1].signature : (struct region){0};
        outline_body(linker, &links->bodies[i], first, wire_on(&linker->reader, signature));
        first += links->bodies[i].node_count;
        if (i)
            links->functions[i - 1] = (struct named_number){nodes->functions[i - 1].name, i};
    }
    sort_items(links->functions, nodes->function_count, sizeof *links->functions, name_then_number);
}

static void link_nodes(struct linker *linker, struct body *body)
{
    for (uint32_t i = 0; i < body->node_count && spend(linker); i++)
        link_node(linker, body, &body->vertices[i]);
}

static void link_bodies(struct linker *linker, struct wire graph)
{
    struct body *body = linker->links->bodies;
    const struct body *last = body + linker->links->nodes->function_count;
    link_nodes(linker, body);
    for (struct wire library; wire_next_body(&graph, GRAPH_LIBRARY, &library);) {
        for (struct wire function;
             body < last && wire_next_body(&library, LIBRARY_FUNCTION, &function);) {
            link_nodes(linker, ++body);
            link_results(linker, body, function);
        }
    }
}

static void *build_links(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    const struct graph_nodes *nodes = graph_nodes_whole(graph, error);
    struct links *links = nodes ? ARENA_NEW(arena, struct links, 1, error) : NULL;
    if (!links)
        return NULL;
    AUTO(linker_free) struct linker linker = {links, arena, reader_on(nodes->source, error)};
    links->nodes = nodes;
    links->bodies = allocate(&linker, nodes->function_count + 1, sizeof *links->bodies);
    links->functions = allocate(&linker, nodes->function_count, sizeof *links->functions);
    if (!links->bodies || !links->functions)
        return NULL;
    outline_bodies(&linker);
    if (!linker.reader.failed)
        link_bodies(&linker, wire_on(&linker.reader, tf_graph_of(graph)->graph));
    return linker.reader.failed ? NULL : links;
}

const struct links *graph_links(const struct meta_graph *graph, struct error *error)
{
    return memo_get(graph->memo, build_links, graph, error);
}
