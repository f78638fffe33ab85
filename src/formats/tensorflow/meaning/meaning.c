#include "formats/tensorflow/meaning/meaning.h"

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/graph/endpoints.h"
#include "formats/tensorflow/graph/node_types.h"
#include "formats/tensorflow/graph/signature.h"
#include "formats/tensorflow/graph/stock_ops.h"
#include "formats/tensorflow/meaning/literal.h"
#include "formats/tensorflow/meaning/loading.h"
#include "formats/tensorflow/meaning/names.h"
#include "formats/tensorflow/meaning/operations.h"
#include "formats/tensorflow/meaning/resource_names.h"
#include "tensor/widen.h"

/* TF2 gives this name to each resource that shares with none. */
#define ANONYMOUS_RESOURCE "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

struct attribute {
    struct span key;
    struct wire value;
};

/* These hold generated names, or what TensorFlow has inferred or only uses as a hint. */
static bool is_incidental(const struct vertex *vertex, struct span key)
{
    static const char *const keys[] = {
        "config_proto",          "container",  "debug_name", "frame_name",
        "shared_name",           "stack_name", "token",      "tensor_array_name",
        "use_node_name_sharing", NULL};
    for (uint32_t i = 0; i < MIN(vertex->block_count, 8); i++)
        if (span_equal(key, vertex->blocks[i].label))
            return true;
    if (vertex->block_count && (span_is(key, "output_shapes") || span_is(key, "Tout")))
        return true;
    return span_starts_with(key, "_") || span_among(key, keys) ||
           (span_is(key, "metadata") && span_contains(vertex->node->op->name, "Dataset"));
}

struct attributes {
    const struct attribute *items; /* by key */
    size_t count;
};

/* The entries of a message's map with that number. None if the reader fails. */
static struct attributes read_map(struct wire message, uint32_t number, struct arena *arena)
{
    AUTO(buffer_free) struct buffer entries = {0};
    struct reader *reader = message.reader;
    for (struct wire entry; wire_next_body(&message, number, &entry);) {
        struct attribute attribute = {.key = wire_keep_name(wire_find(entry, ENTRY_KEY), arena),
                                      .value = wire_find(entry, ENTRY_VALUE)};
        BUFFER_PUSH(&entries, attribute);
    }
    struct attributes map = {0};
    if (!reader->failed)
        map.items = map_settle(&entries, sizeof *map.items, &map.count, arena, reader->error);
    return reader_require(reader, map.items) ? map : (struct attributes){0};
}

static void print_attributes(struct node_reader *nodes, const struct vertex *vertex,
                             struct buffer *out)
{
    const struct stock_op *stock = vertex->traits->own;
    struct attributes attributes =
        read_map(node_message(vertex->node, &nodes->reader), NODE_ATTR, &nodes->scratch);
    for (size_t i = 0; i < attributes.count && !nodes->reader.failed; i++) {
        const struct attribute *attribute = &attributes.items[i];
        size_t start = out->size;
        if (is_incidental(vertex, attribute->key))
            continue;
        print_key(out, attribute->key);
        print_attribute_literal(out, attribute->value, &nodes->scratch);
        if (stock &&
            is_usual_attribute(stock, attribute->key, span_from(buffer_span(out), start + 1)))
            out->size = start;
    }
}

void tf_print_lone_node(struct buffer *out, struct wire node, struct arena *scratch)
{
    struct attributes attributes = read_map(node, NODE_ATTR, scratch);
    for (size_t i = 0; i < attributes.count && !node.reader->failed; i++) {
        if (span_starts_with(attributes.items[i].key, "_"))
            continue;
        print_key(out, attributes.items[i].key);
        print_attribute_literal(out, attributes.items[i].value, scratch);
    }
}

static void print_vertex(struct node_reader *nodes, const struct vertex *vertex, struct buffer *out)
{
    struct reader *reader = &nodes->reader;
    const struct graph_node *node = vertex->node;
    if (vertex->kind == VERTEX_VARIABLE)
        print_type(out, node_dtype(node, reader),
                   node_shape(nodes->links->nodes, node, reader, &nodes->scratch));
    else if (vertex->kind != VERTEX_CONSTANT)
        print_attributes(nodes, vertex, out);
    else if (reader_require(reader, constant_is_whole(nodes->links->graph, node, reader)))
        print_tensor_literal(out, constant_value(node, reader), &nodes->scratch);
}

/* Read once, since a reader serves one signature. */
static const struct attributes *defaults_of(struct node_reader *nodes,
                                            const struct signature *wanted)
{
    struct reader *reader = &nodes->reader;
    if (nodes->own)
        return nodes->own;
    struct wire graph = wire_on(reader, tf_graph_of(nodes->links->graph)->whole);
    struct wire signature = {.reader = reader};
    for (struct wire entry; wire_next_body(&graph, META_GRAPH_SIGNATURE, &entry);)
        if (span_equal(wire_name(wire_find(entry, ENTRY_KEY)), wanted->key))
            signature = wire_find(entry, ENTRY_VALUE);
    struct attributes *defaults = reader_allocate(reader, &nodes->arena, 1, sizeof *defaults);
    if (defaults)
        *defaults = read_map(signature, SIGNATURE_DEFAULT, &nodes->arena);
    nodes->own = defaults;
    return defaults;
}

static void print_default(struct node_reader *nodes, const struct signature *signature,
                          const struct signature_tensor *input, struct buffer *out)
{
    const struct attributes *defaults = defaults_of(nodes, signature);
    const struct attribute *found =
        defaults ? span_search(input->key, defaults->items, defaults->count, sizeof *found) : NULL;
    if (found) {
        buffer_add_text(out, " = ");
        print_tensor_literal(out, found->value, &nodes->scratch);
    }
}

static struct span output_name(const struct vertex *vertex, uint32_t *number)
{
    return vertex->traits->own ? stock_output_name(vertex->traits->own, number) : SPAN("");
}

static struct span shared_name(struct node_reader *nodes, const struct vertex *vertex,
                               struct arena *arena)
{
    struct wire attribute = node_attribute(vertex->node, "shared_name", &nodes->reader);
    struct span name = wire_keep_name(wire_find(attribute, ATTR_STRING), arena);
    return name.size && !span_is(name, ANONYMOUS_RESOURCE) ? name : vertex->node->name;
}

static struct integers read_integers(struct node_reader *nodes, const struct graph_node *constant)
{
    struct reader *reader = &nodes->reader;
    struct integers integers = {0};
    struct literal literal;
    int64_t stored[MOST_INTEGERS] = {0};
    if (!literal_open(&literal, constant_value(constant, reader), &nodes->scratch))
        return integers;
    const struct elements *elements = &literal.elements;
    if (elements->count &&
        !reader_require(reader, elements_read(elements, 0, elements->count, stored, reader->error)))
        return integers;
    integers.is_known = true;
    for (uint64_t i = 0; i < literal.count; i++) {
        size_t offset = MIN(i, elements->count - 1) * elements->dtype->size;
        integers_add(&integers, (int64_t)widen_integer(elements->dtype, (char *)stored + offset));
    }
    return integers;
}

static float read_single_float(struct node_reader *nodes, const struct graph_node *constant)
{
    struct reader *reader = &nodes->reader;
    struct literal literal;
    float value = 0;
    if (literal_open(&literal, constant_value(constant, reader), &nodes->scratch) &&
        literal.dtype == DTYPE_FLOAT32 && literal.count == 1 && literal.elements.count)
        reader_require(reader, elements_read(&literal.elements, 0, 1, &value, reader->error));
    return value;
}

static struct held_value held_by(struct node_reader *nodes, const struct vertex *vertex,
                                 struct span name, const struct tensor_set *tensors)
{
    struct reader *reader = &nodes->reader;
    const struct meta_graph *graph = nodes->links->graph;
    const struct graph_node *node = vertex->node;
    struct held_value held = {.dtype = node_dtype(node, reader),
                              .shape =
                                  node_shape(nodes->links->nodes, node, reader, &nodes->arena)};
    uint64_t count;
    if (vertex->kind == VERTEX_VARIABLE) {
        struct span key = SPAN("");
        if (!reader->failed)
            reader_require(reader, restored_key(graph, name, &key, reader->error));
        held.tensor = key.size ? tensor_find(tensors, key) : NULL;
    } else {
        const struct tensor *namesake = node->body ? NULL : tensor_find(tensors, node->name);
        if (namesake && shape_equal(namesake->shape, held.shape))
            held.tensor = namesake;
        if ((held.dtype == DTYPE_INT32 || held.dtype == DTYPE_INT64) &&
            shape_elements(held.shape, &count) && count <= MOST_INTEGERS)
            held.integers = read_integers(nodes, node);
        if (held.dtype == DTYPE_FLOAT32 && !held.shape.rank)
            held.single_float = read_single_float(nodes, node);
    }
    return held;
}

static struct edge find(const struct links *links, uint32_t body,
                        const struct signature_tensor *tensor, struct span name)
{
    /* TensorFlow.js may give the name only as the key. */
    return links_find(links, !name.size && tf_graph_of(links->graph)->weights ? tensor->key : name);
}

const struct graph_dialect tf_graph_dialect = {
    .find = find,
    .print = print_vertex,
    .translate = tf_translate,
    .print_default = print_default,
    .output_name = output_name,
    .guess_signature = signature_of_endpoints,
    .shared_name = shared_name,
    .name_resources = name_resources,
    .loading = init_trace,
    .is_variable = restores_variable,
    .content = held_by,
};
