#include "formats/tfjs/graph.h"

#include "base/limits.h"
#include "formats/tensorflow/graph/from_json.h"
#include "model/graph/listed_graph.h"
#include "model/json.h"

#include <ctype.h>

static bool add_nodes(struct listed_graph *graph, const json_t *nodes, struct error *error)
{
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const json_t *inputs = json_object_get(node, "input");
        size_t count = json_array_size(inputs);
        struct span *names = ARENA_NEW(&graph->model->arena, struct span, count + 1, error);
        if (!names)
            return false;
        names[0] = json_text(node, "name");
        for (size_t j = 0; j < count; j++)
            names[j + 1] = span_of_json(json_array_get(inputs, j));
        struct listed_node listed = {
            names[0], json_text(node, "op"), {names + 1, count}, {names, 1}, node};
        if (!listed_graph_add(graph, listed, error))
            return false;
    }
    return true;
}

static bool add_functions(struct listed_graph *graph, const json_t *root, struct error *error)
{
    const json_t *library = json_object_get(json_object_get(root, "modelTopology"), "library");
    const json_t *functions = json_object_get(library, "function");
    const json_t *initializer = json_object_get(json_object_get(root, "modelInitializer"), "node");
    for (size_t i = 0; i < json_array_size(functions); i++) {
        const json_t *function = json_array_get(functions, i);
        const json_t *name = json_object_get(json_object_get(function, "signature"), "name");
        if (!listed_graph_start_function(graph, span_of_json(name), error) ||
            !add_nodes(graph, json_object_get(function, "nodeDef"), error))
            return false;
    }
    return !initializer || (listed_graph_start_function(graph, SPAN("modelInitializer"), error) &&
                            add_nodes(graph, initializer, error));
}

static uint32_t read_dtype(const json_t *given)
{
    struct span name = span_from(span_of_json(given), strlen("DT_"));
    char lower[sizeof(struct dtype_name)] = "";
    for (size_t i = 0; i < MIN(name.size, sizeof lower - 1); i++)
        lower[i] = (char)tolower((unsigned char)name.data[i]);
    return span_is(name, "FLOAT")    ? DTYPE_FLOAT32
           : span_is(name, "DOUBLE") ? DTYPE_FLOAT64
           : span_is(name, "HALF")   ? DTYPE_FLOAT16
                                     : dtype_named(lower);
}

/* Protobuf's JSON has 64-bit numbers as strings, and leaves out those that are 0. */
static bool read_shape(struct listed_graph *graph, const json_t *given, struct shape *shape,
                       struct error *error)
{
    const json_t *dims = json_object_get(given, "dim");
    int64_t extents[LIMIT_RANK];
    *shape = SHAPE_UNKNOWN;
    for (size_t axis = 0; axis < MIN(json_array_size(dims), LIMIT_RANK); axis++) {
        const json_t *size = json_object_get(json_array_get(dims, axis), "size");
        int64_t extent = json_is_string(size) ? strtoll(json_string_value(size), NULL, 10)
                                              : json_integer_value(size);
        extents[axis] = MAX(extent, -1);
    }
    return !given || json_is_true(json_object_get(given, "unknownRank")) ||
           shape_keep(shape, extents, json_array_size(dims), graph->source->path,
                      &graph->model->arena, error);
}

static bool read_declared(struct listed_graph *graph, json_t *declared, struct buffer *ports,
                          struct error *error)
{
    const char *key;
    size_t key_size;
    json_t *value;
    json_object_keylen_foreach(declared, key, key_size, value)
    {
        struct signature_tensor port = {
            {key, key_size}, json_text(value, "name"), read_dtype(json_object_get(value, "dtype"))};
        if (!read_shape(graph, json_object_get(value, "tensorShape"), &port.shape, error))
            return false;
        BUFFER_PUSH(ports, port);
    }
    return true;
}

static struct span node_of_input(struct span input)
{
    return span_before(span_from(input, span_starts_with(input, "^")), ':');
}

static const json_t *attribute(const struct listed_node *node, const char *name, const char *kind)
{
    return json_object_get(json_object_get(json_object_get(node->own, "attr"), name), kind);
}

/* Without a signature, TensorFlow.js feeds the placeholders and reads what nothing consumes. */
static bool infer_ports(struct listed_graph *graph, struct buffer ports[2], struct error *error)
{
    AUTO(buffer_free) struct buffer consumed = {0};
    for (size_t i = 0; i < listed_node_count(graph); i++)
        for (size_t j = 0; j < listed_node_at(graph, i)->inputs.count; j++) {
            struct span name = node_of_input(listed_node_at(graph, i)->inputs.items[j]);
            BUFFER_PUSH(&consumed, name);
        }
    size_t count = BUFFER_COUNT(&consumed, struct span);
    sort_items(consumed.data, count, sizeof(struct span), span_order);
    for (size_t i = 0; i < listed_node_count(graph); i++) {
        const struct listed_node *node = listed_node_at(graph, i);
        bool is_input = span_starts_with(node->op, "Placeholder");
        if (!is_input && (span_is(node->op, "Const") ||
                          span_search(node->name, consumed.data, count, sizeof(struct span))))
            continue;
        struct signature_tensor port = {node->name, node->name,
                                        is_input ? read_dtype(attribute(node, "dtype", "type"))
                                                 : DTYPE_INVALID};
        if (!read_shape(graph, is_input ? attribute(node, "shape", "shape") : NULL, &port.shape,
                        error))
            return false;
        BUFFER_PUSH(&ports[is_input ? SIDE_INPUTS : SIDE_OUTPUTS], port);
    }
    return buffer_ok(&consumed, error);
}

static void ports_free(struct buffer (*ports)[2])
{
    buffer_free(&(*ports)[SIDE_INPUTS]);
    buffer_free(&(*ports)[SIDE_OUTPUTS]);
}

static bool add_signature(struct listed_graph *graph, const json_t *root, struct error *error)
{
    AUTO(ports_free) struct buffer ports[2] = {0};
    struct signature signature = {.key = SPAN("main")};
    const json_t *declared = json_object_get(root, "signature");
    if (!declared)
        declared = json_object_get(json_object_get(root, "userDefinedMetadata"), "signature");
    if (!read_declared(graph, json_object_get(declared, "inputs"), &ports[SIDE_INPUTS], error) ||
        !read_declared(graph, json_object_get(declared, "outputs"), &ports[SIDE_OUTPUTS], error))
        return false;
    /* The converter of frozen graphs declares only the outputs. */
    bool is_declared[] = {ports[SIDE_INPUTS].size, ports[SIDE_OUTPUTS].size};
    AUTO(ports_free) struct buffer inferred[2] = {0};
    if (!(is_declared[SIDE_INPUTS] && is_declared[SIDE_OUTPUTS]) &&
        !infer_ports(graph, inferred, error))
        return false;
    for (enum side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++) {
        struct buffer *chosen = is_declared[side] ? &ports[side] : &inferred[side];
        size_t count = signature.sides[side].count = BUFFER_COUNT(chosen, struct signature_tensor);
        if (!(signature.sides[side].tensors = arena_adopt(&graph->model->arena, chosen, error)))
            return false;
        for (size_t i = 0; i < count; i++) {
            struct signature_tensor node = signature.sides[side].tensors[i];
            node.name = node_of_input(node.name);
            listed_graph_add_endpoints(graph, side, &node, 1);
        }
    }
    listed_graph_add_signature(graph, signature);
    return true;
}

static void *link_graph(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *meta = subject;
    const struct listed_graph *graph = meta->own;
    struct json_graph given = {.path = graph->source->path,
                               .graph = json_object_get(graph->own, "modelTopology"),
                               .initializer = json_object_get(graph->own, "modelInitializer"),
                               .weights = &graph->model->tensors};
    const struct meta_graph *translated = graph_from_json(given, meta->memo, arena, error);
    return translated ? (void *)graph_links(translated, error) : NULL;
}

bool tfjs_read_graph(struct model *model, json_t *root, const struct source *source,
                     struct error *error)
{
    struct listed_graph *graph = listed_graph_new(model, source, error);
    if (!graph)
        return false;
    graph->own = root;
    graph->link = link_graph;
    return add_nodes(graph, json_object_get(json_object_get(root, "modelTopology"), "node"),
                     error) &&
           add_signature(graph, root, error) && add_functions(graph, root, error) &&
           listed_graph_finish(graph, error);
}
