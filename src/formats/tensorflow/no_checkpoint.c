#include "formats/tensorflow/no_checkpoint.h"

#include "base/path.h"
#include "formats/tensorflow/checkpoint/roles.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/constants.h"
#include "formats/tensorflow/graph/nodes.h"

/* The second input is a constant with the keys, which is made before the op. */
static bool reads_only_object_graph(const struct graph_nodes *nodes,
                                    const struct graph_node *restore, struct reader *reader)
{
    AUTO(buffer_free) struct buffer name = {0};
    struct wire message = node_message(restore, reader);
    struct wire input;
    for (int i = 0; i < 2; i++)
        if (!wire_next_body(&message, NODE_INPUT, &input))
            return false;
    buffer_add_span(&name, node_of_input(wire_name(input)));
    for (const struct graph_node *node = restore; node-- > nodes->nodes;) {
        if (node->body != restore->body || !span_equal(node->name, buffer_span(&name)))
            continue;
        struct wire keys = constant_value(node, reader);
        struct wire key;
        return wire_next_body(&keys, TENSOR_STRINGS, &key) &&
               span_is(wire_name(key), OBJECT_GRAPH_KEY) &&
               !wire_next_body(&keys, TENSOR_STRINGS, &key);
    }
    return false;
}

/* TensorFlow 2 gives every model a saver. In one without variables it restores only the object
 * graph, and Serving does without that. */
static bool has_idle_saver(const struct meta_graph *graph, bool *is_idle, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    *is_idle = false;
    if (!nodes)
        return error_is_permanent(error);
    const struct graph_node *restore = NULL;
    size_t count = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        if (span_starts_with(nodes->nodes[i].op->name, "Restore")) {
            restore = &nodes->nodes[i];
            count++;
        }
    }
    AUTO(reader_free) struct reader reader = reader_on(nodes->source, error);
    *is_idle = count == 1 && !nodes->fault && reads_only_object_graph(nodes, restore, &reader) &&
               !reader.failed;
    return !reader.failed || error_is_permanent(error);
}

static void report_missing(struct model *model, const struct tf_location *location)
{
    struct span prefix = span_of(location->directory ? location->directory : location->graph);
    span_strip_suffix(&prefix, location->directory ? "/" : META_SUFFIX);
    problems_report(&model->problems, SEVERITY_ERROR, PROBLEM_MISSING_CHECKPOINT, location->graph,
                    "%s has variables, but their checkpoint %.*s%s" INDEX_SUFFIX
                    " is missing; wait if it is being copied, or copy it from where the graph came "
                    "from",
                    location->graph, (int)prefix.size, prefix.data,
                    location->directory ? "/" VARIABLES_PREFIX : "");
}

bool do_without_checkpoint(struct model *model, const struct tf_location *location,
                           struct error *error)
{
    const struct meta_graph *graph = meta_graphs_default(&model->graphs);
    if (!tf_graph_of(graph)->saver.size) {
        /* It is frozen, and its constants stand in. */
        model->tensors_are_constants = true;
        model->tensors.incomplete = false;
        return true;
    }
    AUTO(arena_free) struct arena scratch = {0};
    if (location->directory) {
        const char *folder = path_join(location->directory, "variables", &scratch, error);
        if (!folder)
            return false;
        if (!store_list(model->location.store, folder, &(struct listing){0}, &scratch, error) &&
            error->code != ERROR_NOT_FOUND)
            return problems_absorb(&model->problems, folder, error);
    }
    bool is_idle;
    if (!has_idle_saver(graph, &is_idle, error))
        return false;
    model->tensors.incomplete = !is_idle;
    if (!is_idle)
        report_missing(model, location);
    return true;
}
