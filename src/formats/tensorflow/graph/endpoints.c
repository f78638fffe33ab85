#include "formats/tensorflow/graph/endpoints.h"

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/node_types.h"
#include "formats/tensorflow/graph/predictions.h"
#include "formats/tensorflow/graph/signature.h"
#include "formats/tensorflow/meaning/names.h"

static bool has_scope(const struct graph_node *node, const char *const *scopes, bool by_start)
{
    struct span part;
    for (size_t at = 0; span_next_part(node->name, '/', &at, &part) && at <= node->name.size;)
        if (by_start ? span_starts_with_any(part, scopes)
                     : span_among(span_without_counter(part), scopes))
            return true;
    return false;
}

static bool is_summary(struct span op)
{
    return span_contains(op, "Summary") && !span_contains(op, "Quantile") &&
           !span_contains(op, "Stats");
}

static bool is_gradient(const struct graph_node *node)
{
    return has_scope(node, (const char *[]){"gradients", "gradient_tape", NULL}, false);
}

static bool is_machinery(const struct graph_node *node)
{
    static const char *const op_starts[] = {"Apply",
                                            "Assert",
                                            "Assign",
                                            "InitializeTable",
                                            "IsVariableInitialized",
                                            "LookupTableImport",
                                            "MergeV2Checkpoints",
                                            "NoOp",
                                            "ResourceApply",
                                            "ResourceSparseApply",
                                            "Restore",
                                            "Save",
                                            "SparseApply",
                                            "VarHandleOp",
                                            "VarIsInitializedOp",
                                            "Variable",
                                            NULL};
    static const char *const scopes[] = {"save",
                                         "Initializer",
                                         "IsInitialized",
                                         "report_uninitialized_variables",
                                         "report_uninitialized_resources",
                                         NULL};
    return has_scope(node, scopes, false) || is_gradient(node) ||
           span_starts_with_any(node->op->name, op_starts) ||
           span_is(node->name, "saver_filename") ||
           span_ends_with(node->name, "/Read/ReadVariableOp") ||
           (span_is(node->op->name, "Identity") && span_ends_with(node->name, "/read"));
}

static bool only_watches(const struct graph_node *node)
{
    return is_summary(node->op->name) ||
           has_scope(node, (const char *[]){"Assert", "assert_", NULL}, true);
}

/* An estimator joins the lists of what is not initialized yet. */
static bool joins_reports(const struct body *body, const struct vertex *vertex)
{
    uint32_t from = vertex->data_count ? vertex->edges->vertex : NO_VERTEX;
    return from != NO_VERTEX &&
           span_starts_with(body->vertices[from].node->name, "report_uninitialized");
}

/* What else a training graph leaves unconsumed. */
static bool is_upkeep(const struct body *body, size_t number)
{
    const struct graph_node *node = body->vertices[number].node;
    static const char *const op_starts[] = {
        "Const",   "HashTable", "Iterator", "MakeIterator", "Queue", "Rank", "ResourceScatter",
        "Scatter", "Shape",     "Size",     "Switch",       "Exit",  NULL};
    return span_starts_with_any(node->op->name, op_starts) ||
           span_among(span_after_last(node->name, '/'), WORDS("switch_f", "switch_t")) ||
           has_scope(node, WORDS("global_step", "zero_fraction"), false) ||
           joins_reports(body, &body->vertices[number]);
}

struct finder {
    const struct links *links;
    bool *is_consumed; /* by node */
    struct training_nodes training;
    bool is_training;
    struct reader reader;
    struct arena scratch;
};

static void finder_free(struct finder *finder)
{
    reader_free(&finder->reader);
    arena_free(&finder->scratch);
}

static void mark_consumed(struct finder *finder, struct edge edge)
{
    if (edge.vertex != NO_VERTEX)
        finder->is_consumed[edge.vertex] = true;
}

static bool find_usages(struct finder *finder, const struct meta_graph *graph, struct error *error)
{
    const struct body *body = finder->links->bodies;
    if (!(finder->is_consumed = ARENA_NEW(&finder->scratch, bool, body->node_count, error)) ||
        !find_training_nodes(&finder->training, body, &finder->scratch, error))
        return false;
    for (const struct vertex *vertex = body->vertices; vertex->node; vertex++) {
        /* A loss is an output, although its gradients use it and a summary shows it. */
        if (is_gradient(vertex->node)) {
            finder->is_training = true;
            continue;
        }
        for (uint32_t i = 0; i < vertex->edge_count; i++) {
            struct edge edge = vertex->edges[i];
            if (edge.vertex == NO_VERTEX || !is_summary(vertex->node->op->name) ||
                !finder->training.is_loss[edge.vertex])
                mark_consumed(finder, edge);
        }
    }
    /* In TF2 only this tells the calls that save and restore from those that compute. */
    struct wire saver = wire_on(&finder->reader, tf_graph_of(graph)->saver);
    for (uint32_t field = SAVER_SAVE_TENSOR; field <= SAVER_RESTORE_OP; field++)
        mark_consumed(finder, links_find(finder->links, wire_name(wire_find(saver, field))));
    return !finder->reader.failed;
}

/* In the order of the table. A constant that nothing consumes is mostly left over. */
enum endpoint_kind {
    ENDPOINT_INPUT,
    ENDPOINT_PREDICTION,
    ENDPOINT_OUTPUT,
    ENDPOINT_CONSTANT,
    ENDPOINT_NONE
};

static enum endpoint_kind classify(const struct finder *finder, size_t number)
{
    const struct graph_node *node = &finder->links->nodes->nodes[number];
    if (node_is_placeholder(node))
        return is_machinery(node) ? ENDPOINT_NONE : ENDPOINT_INPUT;
    if (finder->training.is_prediction[number] &&
        (finder->is_training || finder->training.has_loss_op) && !is_machinery(node))
        return ENDPOINT_PREDICTION;
    if (finder->is_consumed[number] || is_machinery(node) || only_watches(node) ||
        (finder->is_training && is_upkeep(finder->links->bodies, number)))
        return ENDPOINT_NONE;
    return span_is(node->op->name, "Const") ? ENDPOINT_CONSTANT : ENDPOINT_OUTPUT;
}

bool find_endpoints(const struct meta_graph *graph, struct buffer *endpoints, struct arena *arena,
                    struct error *error)
{
    AUTO(finder_free)
    struct finder finder = {.links = graph_links(graph, error),
                            .reader = reader_on(tf_graph_of(graph)->graph.source, error)};
    if (!finder.links || !find_usages(&finder, graph, error))
        return false;
    const struct graph_nodes *nodes = finder.links->nodes;
    uint8_t *kinds = ARENA_NEW(&finder.scratch, uint8_t, nodes->main_count, error);
    if (!kinds)
        return false;
    for (size_t i = 0; i < nodes->main_count; i++)
        kinds[i] = (uint8_t)classify(&finder, i);
    for (enum endpoint_kind kind = ENDPOINT_INPUT; kind < ENDPOINT_NONE; kind++) {
        for (size_t i = 0; i < nodes->main_count; i++) {
            const struct graph_node *node = &nodes->nodes[i];
            if (kinds[i] != kind)
                continue;
            struct endpoint endpoint = {
                kind == ENDPOINT_INPUT ? "input" : "likely_output", node->name, node->op->name,
                node_dtype(node, &finder.reader), node_shape(nodes, node, &finder.reader, arena)};
            BUFFER_PUSH(endpoints, endpoint);
        }
    }
    return !finder.reader.failed;
}

bool signature_of_endpoints(const struct meta_graph *graph, struct signature *signature,
                            struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer endpoints = {0};
    AUTO(buffer_free) struct buffer tensors = {0};
    *signature = (struct signature){SPAN(""), SPAN("")};
    if (!find_endpoints(graph, &endpoints, arena, error) || !buffer_ok(&endpoints, error))
        return false;
    for (enum side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++) {
        for (size_t i = 0; i < BUFFER_COUNT(&endpoints, struct endpoint); i++) {
            const struct endpoint *endpoint = &BUFFER_ITEMS(&endpoints, struct endpoint)[i];
            struct signature_tensor tensor = {endpoint->name, endpoint->name, endpoint->dtype,
                                              endpoint->shape};
            /* What a placeholder defaults to is part of the computation. */
            bool is_input = span_starts_with(endpoint->op, "Placeholder");
            if (is_input == (side == SIDE_INPUTS) &&
                !span_is(endpoint->op, "PlaceholderWithDefault"))
                BUFFER_PUSH(&tensors, tensor);
        }
        signature->sides[side].tensors = map_settle(&tensors, sizeof(struct signature_tensor),
                                                    &signature->sides[side].count, arena, error);
        if (!signature->sides[side].tensors)
            return false;
    }
    return true;
}
