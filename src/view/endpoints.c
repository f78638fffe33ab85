/* endpoints.tsv: where a graph without signatures is fed, and where it is likely read. */
#include "format/fields.h"
#include "format/message.h"
#include "model/node_types.h"
#include "saved_model.pb-c.h"
#include "view/tsv.h"
#include "view/views.h"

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
                                         "gradients",
                                         "gradient_tape",
                                         "Initializer",
                                         "IsInitialized",
                                         "report_uninitialized_variables",
                                         "report_uninitialized_resources",
                                         NULL};
    struct span part;
    for (size_t at = 0; span_next_part(node->name, '/', &at, &part);)
        if (at <= node->name.size && span_among(span_without_counter(part), scopes))
            return true;
    return span_starts_with_any(node->op->name, op_starts) ||
           span_is(node->name, "saver_filename") ||
           span_ends_with(node->name, "/Read/ReadVariableOp") ||
           (span_is(node->op->name, "Identity") && span_ends_with(node->name, "/read"));
}

struct named_node {
    struct span name;
    size_t node;
};

struct finder {
    const struct graph_nodes *nodes;
    struct named_node *by_name;
    bool *is_consumed; /* by node */
    struct reader reader;
    struct arena scratch;
};

static void finder_free(struct finder *finder)
{
    reader_free(&finder->reader);
    arena_free(&finder->scratch);
}

static void mark_consumed(struct finder *finder, struct span input)
{
    const struct named_node *found = span_search(node_of_input(input), finder->by_name,
                                                 finder->nodes->main_count, sizeof *found);
    if (found)
        finder->is_consumed[found->node] = true;
}

static bool find_usages(struct finder *finder, const struct meta_graph *graph, struct error *error)
{
    const struct graph_nodes *nodes = finder->nodes;
    if (!(finder->by_name =
              ARENA_NEW(&finder->scratch, struct named_node, nodes->main_count, error)) ||
        !(finder->is_consumed = ARENA_NEW(&finder->scratch, bool, nodes->main_count, error)))
        return false;
    for (size_t i = 0; i < nodes->main_count; i++)
        finder->by_name[i] = (struct named_node){nodes->nodes[i].name, i};
    sort_items(finder->by_name, nodes->main_count, sizeof *finder->by_name, span_order);
    for (size_t i = 0; i < nodes->main_count; i++) {
        /* A loss is an output, although its gradients use it. */
        if (span_is(span_without_counter(span_before(nodes->nodes[i].name, '/')), "gradients"))
            continue;
        struct wire message = node_message(&nodes->nodes[i], &finder->reader);
        for (struct wire input; wire_next_body(&message, NODE_INPUT, &input);)
            mark_consumed(finder, wire_name(input));
    }
    /* In TF2 only this tells the calls that save and restore from those that compute. */
    const Tf__Saver *saver = message_unpack_flat(wire_on(&finder->reader, graph->saver),
                                                 &tf__saver__descriptor, &finder->scratch);
    if (saver) {
        mark_consumed(finder, span_of_bytes(saver->save_tensor_name));
        mark_consumed(finder, span_of_bytes(saver->restore_op_name));
    }
    return saver;
}

/* In the order of the table. A constant that nothing consumes is mostly left over. */
enum endpoint {
    ENDPOINT_INPUT,
    ENDPOINT_OUTPUT,
    ENDPOINT_CONSTANT,
    ENDPOINT_NONE
};

static enum endpoint classify(const struct finder *finder, const struct graph_node *node)
{
    if (node_is_placeholder(node))
        return is_machinery(node) ? ENDPOINT_NONE : ENDPOINT_INPUT;
    if (finder->is_consumed[node - finder->nodes->nodes] || is_machinery(node))
        return ENDPOINT_NONE;
    return span_is(node->op->name, "Const") ? ENDPOINT_CONSTANT : ENDPOINT_OUTPUT;
}

static void print_endpoint(struct buffer *out, struct finder *finder, const char *kind,
                           const struct graph_node *node)
{
    uint32_t dtype = node_dtype(node, &finder->reader);
    tsv_plain(out, kind);
    tsv_name(out, node->name);
    tsv_name(out, node->op->name);
    tsv_plain(out, dtype ? dtype_name(dtype).text : "-");
    tsv_shape(out, node_shape(finder->nodes, node, &finder->reader, &finder->scratch));
    tsv_end_row(out);
}

static void *find_endpoints(const void *subject, struct arena *arena, struct error *error)
{
    const struct meta_graph *graph = subject;
    AUTO(buffer_free) struct buffer out = {0};
    AUTO(finder_free)
    struct finder finder = {.nodes = graph_nodes_whole(graph, error),
                            .reader = reader_on(graph->graph.source, error)};
    if (!finder.nodes || !find_usages(&finder, graph, error))
        return NULL;
    buffer_add_text(&out, "kind\tname\top\tdtype\tshape\n");
    for (enum endpoint kind = ENDPOINT_INPUT; kind < ENDPOINT_NONE; kind++)
        for (size_t i = 0; i < finder.nodes->main_count; i++)
            if (classify(&finder, &finder.nodes->nodes[i]) == kind)
                print_endpoint(&out, &finder, kind == ENDPOINT_INPUT ? "input" : "likely_output",
                               &finder.nodes->nodes[i]);
    struct span *table = finder.reader.failed ? NULL : ARENA_NEW(arena, struct span, 1, error);
    if (!table)
        return NULL;
    table->size = out.size;
    table->data = arena_adopt(arena, &out, error);
    return table->data ? table : NULL;
}

static bool render(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct span *table =
        memo_get(subject->graph->memo, find_endpoints, subject->graph, error);
    if (table)
        buffer_add_span(out, *table);
    return table;
}

const struct view endpoints_view = {.render = render, .is_costly = true};
