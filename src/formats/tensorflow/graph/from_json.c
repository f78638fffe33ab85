#include "formats/tensorflow/graph/from_json.h"

#include "formats/protobuf/from_json.h"
#include "formats/protobuf/wire_writer.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/graph_reader.h"
#include "formats/tensorflow/graph/meta_graph.h"
#include "graph.pb-c.h"
#include "model/json.h"

#define INITIALIZER SPAN("modelInitializer")

/* The initializer becomes a function in which every node is an effect, and a node that calls it. */
static bool add_initializer(const struct json_translation *translation, json_t *initializer)
{
    struct buffer *out = translation->out;
    json_t *nodes = json_object_get(initializer, "node");
    size_t call = wire_begin(out, GRAPH_NODE);
    wire_add_bytes(out, NODE_NAME, INITIALIZER);
    wire_add_bytes(out, NODE_OP, INITIALIZER);
    wire_end(out, call);

    size_t library = wire_begin(out, GRAPH_LIBRARY);
    size_t function = wire_begin(out, LIBRARY_FUNCTION);
    size_t signature = wire_begin(out, FUNCTION_SIGNATURE);
    wire_add_bytes(out, FUNCTION_SIGNATURE_NAME, INITIALIZER);
    wire_end(out, signature);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        size_t node = wire_begin(out, FUNCTION_NODE);
        if (!fields_from_json(translation, json_array_get(nodes, i), &tf__node__descriptor))
            return false;
        wire_end(out, node);
        size_t effect = wire_begin(out, FUNCTION_EFFECT);
        wire_add_bytes(out, ENTRY_VALUE, json_text(json_array_get(nodes, i), "name"));
        wire_end(out, effect);
    }
    wire_end(out, function);
    wire_end(out, library);
    return true;
}

struct translated_graph {
    struct source source;
    struct tf_graph own;
    struct meta_graph graph;
};

const struct meta_graph *graph_from_json(struct json_graph given, struct memo *memo,
                                         struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer wire = {0};
    struct json_translation translation = {
        .path = given.path,
        .binary_fields = WORDS("s", "string_val", "tensor_content"),
        .out = &wire,
        .error = error,
    };
    if (!fields_from_json(&translation, given.graph, &tf__graph__descriptor))
        return NULL;
    if (given.initializer && !add_initializer(&translation, given.initializer))
        return NULL;
    const struct span *bytes = arena_adopt_text(arena, &wire, error);
    struct translated_graph *made =
        bytes ? ARENA_NEW(arena, struct translated_graph, 1, error) : NULL;
    if (!made)
        return NULL;
    made->source = source_in_memory(*bytes, given.path);
    made->own = (struct tf_graph){.graph = whole_of(&made->source),
                                  .weights = given.weights,
                                  .prelude = given.initializer ? INITIALIZER : SPAN("")};
    made->graph = (struct meta_graph){.memo = memo, .reader = &tf_graph_reader, .own = &made->own};
    return &made->graph;
}
