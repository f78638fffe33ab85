/* endpoints.tsv: where a graph without signatures is fed, and where it is likely read. */
#include "format/fields.h"
#include "format/message.h"
#include "model/constants.h"
#include "saved_model.pb-c.h"
#include "view/tsv.h"
#include "view/views.h"

/* Up to this version a placeholder's empty shape meant "any", not "scalar". */
#define LAST_PRODUCER_WITHOUT_SCALARS 21

static bool is_placeholder(struct span op)
{
    return span_starts_with(op, "Placeholder");
}

static bool starts_with_any(struct span text, const char *const *starts)
{
    for (; *starts; starts++)
        if (span_starts_with(text, *starts))
            return true;
    return false;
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
    return starts_with_any(node->op->name, op_starts) ||
           span_ends_with(node->name, "/Read/ReadVariableOp") ||
           (span_is(node->op->name, "Identity") && span_ends_with(node->name, "/read"));
}

struct usage {
    struct span name;
    bool is_consumed;
};

struct finder {
    const struct graph_nodes *nodes;
    struct usage *usages; /* by name */
    struct reader reader;
    struct arena scratch;
};

static void finder_free(struct finder *finder)
{
    reader_free(&finder->reader);
    arena_free(&finder->scratch);
}

static struct usage *usage_of(const struct finder *finder, struct span name)
{
    return span_search(name, finder->usages, finder->nodes->main_count, sizeof *finder->usages);
}

static void mark_consumed(struct finder *finder, struct span input)
{
    struct usage *usage = usage_of(finder, node_of_input(input));
    if (usage)
        usage->is_consumed = true;
}

static bool find_usages(struct finder *finder, const struct meta_graph *graph, struct error *error)
{
    const struct graph_nodes *nodes = finder->nodes;
    if (!(finder->usages = ARENA_NEW(&finder->scratch, struct usage, nodes->main_count, error)))
        return false;
    for (size_t i = 0; i < nodes->main_count; i++)
        finder->usages[i].name = nodes->nodes[i].name;
    sort_items(finder->usages, nodes->main_count, sizeof *finder->usages, span_order);
    for (size_t i = 0; i < nodes->main_count; i++) {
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

/* Without a registry of ops, the attributes are all that there is to go by. */
static uint32_t guess_dtype(const struct graph_node *node, struct reader *reader)
{
    static const char *const comparisons[] = {"Equal", "Greater", "InTopK",  "IsFinite", "IsInf",
                                              "IsNan", "Less",    "Logical", "NotEqual", NULL};
    static const char *const attributes[] = {"dtype", "output_type", "out_type", "DstT",
                                             "Tout",  "Tparams",     "T"};
    struct span op = node->op->name;
    if (starts_with_any(op, comparisons) || span_is(op, "All") || span_is(op, "Any"))
        return DTYPE_BOOL;
    if (span_is(op, "AsString"))
        return DTYPE_STRING;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        uint32_t dtype =
            (uint32_t)wire_find_varint(node_attribute(node, attributes[i], reader), ATTR_TYPE);
        bool gives_indices = span_starts_with(op, "ArgM") || span_is(op, "Where");
        if (dtype)
            return gives_indices && strcmp(attributes[i], "T") == 0 ? DTYPE_INT64 : dtype;
    }
    return DTYPE_INVALID;
}

static struct shape guess_shape(struct finder *finder, const struct graph_node *node)
{
    struct reader *reader = &finder->reader;
    struct shape shape = SHAPE_UNKNOWN;
    struct wire message;
    struct wire declared = node_attribute(node, "shape", reader);
    if (is_placeholder(node->op->name) && wire_next_body(&declared, ATTR_SHAPE, &message)) {
        uint64_t producer = finder->nodes->producer;
        message_shape(message, &shape, &finder->scratch);
        if (shape.rank == 0 && producer && producer <= LAST_PRODUCER_WITHOUT_SCALARS)
            shape = SHAPE_UNKNOWN;
    } else if (span_is(node->op->name, "Const")) {
        message_shape(wire_find(constant_value(node, reader), TENSOR_SHAPE), &shape,
                      &finder->scratch);
    }
    struct wire inferred = wire_find(node_attribute(node, "_output_shapes", reader), ATTR_LIST);
    if (shape.rank == RANK_UNKNOWN && wire_next_body(&inferred, ATTR_SHAPE, &message))
        message_shape(message, &shape, &finder->scratch);
    return shape;
}

static void print_endpoint(struct buffer *out, struct finder *finder, const char *kind,
                           const struct graph_node *node)
{
    uint32_t dtype = guess_dtype(node, &finder->reader);
    tsv_plain(out, kind);
    tsv_name(out, node->name);
    tsv_name(out, node->op->name);
    tsv_plain(out, dtype ? dtype_name(dtype).text : "-");
    tsv_shape(out, guess_shape(finder, node));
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
    const struct graph_node *nodes = finder.nodes->nodes;
    buffer_add_text(&out, "kind\tname\top\tdtype\tshape\n");
    for (size_t i = 0; i < finder.nodes->main_count; i++)
        if (is_placeholder(nodes[i].op->name))
            print_endpoint(&out, &finder, "input", &nodes[i]);
    for (size_t i = 0; i < finder.nodes->main_count; i++)
        if (!usage_of(&finder, nodes[i].name)->is_consumed && !is_placeholder(nodes[i].op->name) &&
            !is_machinery(&nodes[i]))
            print_endpoint(&out, &finder, "likely_output", &nodes[i]);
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
