#include "tool/check.h"

#include "base/escape.h"
#include "format/elements.h"
#include "format/fields.h"
#include "format/message.h"
#include "model/constants.h"
#include "saved_model.pb-c.h"

#include <inttypes.h>

struct inspector {
    const struct model *model;
    const struct meta_graph *graph;
    const struct graph_nodes *nodes;
    struct problems *problems;
    struct reader reader;
    struct arena scratch;
    struct span saver_scope; /* such as "save_1/" */
    struct buffer wanted;    /* of spans: the keys that restoring would read */
};

static void inspector_free(struct inspector *inspector)
{
    reader_free(&inspector->reader);
    arena_free(&inspector->scratch);
    buffer_free(&inspector->wanted);
}

static struct span function_of(const struct inspector *inspector, const struct graph_node *node)
{
    return node->body ? inspector->nodes->functions[node->body - 1].name : SPAN("");
}

static bool in_saver_function(const struct inspector *inspector, const struct graph_node *node)
{
    struct span function = function_of(inspector, node);
    return span_contains(function, "_traced_restore") || span_contains(function, "_traced_save");
}

static bool is_restore(const struct graph_node *node)
{
    return span_among(node->op->name,
                      (const char *[]){"Restore", "RestoreSlice", "RestoreV2", NULL});
}

static void want(struct inspector *inspector, struct span key)
{
    if (reader_require(&inspector->reader,
                       arena_keep(&inspector->scratch, &key, inspector->reader.error)))
        BUFFER_PUSH(&inspector->wanted, key);
}

static void want_strings_of(struct inspector *inspector, const struct graph_node *constant)
{
    struct reader *reader = &inspector->reader;
    struct wire proto = constant_value(constant, reader);
    struct shape shape;
    struct elements keys;
    uint64_t count;
    if (wire_find_varint(proto, TENSOR_DTYPE) != DTYPE_STRING ||
        !shape_from_wire(&shape, wire_find(proto, TENSOR_SHAPE), &inspector->scratch) ||
        !shape_elements(shape, &count) ||
        !reader_require(reader, elements_in_proto(&keys, wire_region(proto), dtype_of(DTYPE_STRING),
                                                  count, &inspector->scratch, reader->error)))
        return;
    struct element_cursor cursor;
    struct region key;
    for (uint64_t i = 0; i < keys.count && (i || elements_seek(&keys, reader, 0, &cursor)) &&
                         elements_next_string(&keys, reader, &cursor, &key);
         i++)
        want(inspector, wire_name(wire_on(reader, key)));
}

/* A saver may store variables under any keys, or only some of them, so its restore ops tell best.
 * Their second input is a constant with the keys, which is made just before them. */
static void want_restored_keys(struct inspector *inspector)
{
    const struct graph_node *nodes = inspector->nodes->nodes;
    for (size_t i = 0; i < inspector->nodes->count; i++) {
        bool is_savers = nodes[i].body
                             ? in_saver_function(inspector, &nodes[i])
                             : span_equal(span_head(nodes[i].name, inspector->saver_scope.size),
                                          inspector->saver_scope);
        struct wire message = node_message(&nodes[i], &inspector->reader);
        struct wire input;
        if (!is_restore(&nodes[i]) || !is_savers || !wire_next_body(&message, NODE_INPUT, &input) ||
            !wire_next_body(&message, NODE_INPUT, &input))
            continue;
        struct span name = node_of_input(wire_name(input));
        for (size_t j = i; j-- > 0 && i - j <= 8;) {
            if (nodes[j].body == nodes[i].body && span_equal(nodes[j].name, name)) {
                want_strings_of(inspector, &nodes[j]);
                break;
            }
        }
    }
}

static void want_declared_variables(struct inspector *inspector)
{
    struct wire list =
        meta_graph_collection(inspector->graph, "variables", COLLECTION_BYTES, &inspector->reader);
    for (struct wire item; wire_next_body(&list, LIST_ITEM, &item);) {
        const Tf__Variable *variable =
            message_unpack_flat(item, &tf__variable__descriptor, &inspector->scratch);
        if (variable)
            want(inspector, variable->save_slice_info_def
                                ? span_of_bytes(variable->save_slice_info_def->full_name)
                                : node_of_input(span_of_bytes(variable->variable_name)));
    }
}

static void check_variables(struct inspector *inspector)
{
    const struct tensor_set *set = &inspector->model->checkpoint;
    const Tf__Saver *saver =
        message_unpack_flat(wire_on(&inspector->reader, inspector->graph->saver),
                            &tf__saver__descriptor, &inspector->scratch);
    if (!saver || !inspector->graph->saver.size || !set->path || set->incomplete)
        return;
    struct span restore = span_of_bytes(saver->restore_op_name);
    inspector->saver_scope = span_head(restore, restore.size - span_after_last(restore, '/').size);
    want_restored_keys(inspector);
    if (!inspector->wanted.size)
        want_declared_variables(inspector);

    struct span *keys = BUFFER_ITEMS(&inspector->wanted, struct span);
    size_t count = BUFFER_COUNT(&inspector->wanted, struct span);
    sort_items(keys, count, sizeof *keys, span_order);
    for (size_t i = 0; i < count && !inspector->reader.failed; i++) {
        if (tensor_find(set, keys[i]) || (i && span_equal(keys[i], keys[i - 1])))
            continue;
        struct error text;
        error_set(
            &text, ERROR_NONE,
            "%s lacks the variable %s, which %s declares; check that both come from the same save",
            set->path, show(keys[i]).text, inspector->model->location.graph);
        problems_add(inspector->problems,
                     (struct problem){SEVERITY_ERROR, "missing_variable", set->path,
                                      show(keys[i]).text, text.message});
    }
}

static bool runs_python(struct span op)
{
    return span_contains(op, "PyFunc");
}

static bool touches_files(const struct inspector *inspector, const struct graph_node *node)
{
    static const char *const always[] = {"CSVDataset",
                                         "CacheDataset",
                                         "CreateSummaryDbWriter",
                                         "CreateSummaryFileWriter",
                                         "DatasetToTFRecord",
                                         "DebugIdentity",
                                         "FixedLengthRecordDataset",
                                         "FixedLengthRecordReader",
                                         "GenerateVocabRemapping",
                                         "ImmutableConst",
                                         "InitializeTableFromTextFile",
                                         "LMDBDataset",
                                         "LMDBReader",
                                         "LoadAndRemapMatrix",
                                         "LoadDataset",
                                         "MatchingFiles",
                                         "MatchingFilesDataset",
                                         "ReadFile",
                                         "SaveDataset",
                                         "SnapshotDataset",
                                         "SqlDataset",
                                         "TFRecordDataset",
                                         "TFRecordReader",
                                         "TextLineDataset",
                                         "TextLineReader",
                                         "WholeFileReader",
                                         "WriteFile",
                                         NULL};
    static const char *const of_savers[] = {"MergeV2Checkpoints", "Restore", "RestoreSlice", "Save",
                                            "SaveSlices",         NULL};
    struct span op = node->op->name;
    if (!span_strip_suffix(&op, "V2"))
        span_strip_suffix(&op, "V3");
    if (span_among(op, always))
        return true;
    /* Every model has these in its saver, and in the initializers of a warm start. */
    return span_among(op, of_savers) && !in_saver_function(inspector, node) &&
           (node->body ||
            !(span_contains(node->name, "save") || span_contains(node->name, "nitializer")));
}

static void note_ops(struct inspector *inspector)
{
    AUTO(buffer_free) struct buffer noted = {0};
    const char *path = inspector->model->location.graph;
    for (size_t i = 0; i < inspector->nodes->count; i++) {
        const struct graph_node *node = &inspector->nodes->nodes[i];
        bool is_python = runs_python(node->op->name);
        bool is_new = is_python || touches_files(inspector, node);
        for (size_t j = 0; is_new && j < BUFFER_COUNT(&noted, struct span); j++)
            is_new = !span_equal(BUFFER_ITEMS(&noted, struct span)[j], node->op->name);
        if (!is_new || noted.size > 100 * sizeof(struct span))
            continue;
        BUFFER_PUSH(&noted, node->op->name);
        problems_report(
            inspector->problems, SEVERITY_NOTE, is_python ? "python_op" : "file_op", path,
            "%s: %s %s (first at %s%s%s, %" PRIu64 " in all); %s", path, show(node->op->name).text,
            is_python ? "runs Python" : "touches files", show(node->name).text,
            node->body ? " in function " : "", show(function_of(inspector, node)).text,
            node->op->count,
            is_python ? "it works only in the process that built the graph, and not in TF Serving"
                      : "see which before you load a stranger's model");
    }
}

static bool check_graph(const struct model *model, const struct meta_graph *graph,
                        struct problems *problems, struct error *error)
{
    AUTO(inspector_free)
    struct inspector inspector = {model, graph, graph_nodes(graph, error), problems,
                                  reader_on(graph->graph.source, error)};
    if (!inspector.nodes)
        return error_is_permanent(error); /* it is among the model's problems */
    note_ops(&inspector);
    if (inspector.nodes->fault)
        return true;
    if (graph->whole.source)
        message_check(wire_on(&inspector.reader, graph->whole), &tf__meta_graph__descriptor);
    else
        message_check(wire_on(&inspector.reader, graph->graph), &tf__graph__descriptor);
    check_variables(&inspector);
    return inspector.reader.failed
               ? model->graph_is_damaged || problems_absorb(problems, model->location.graph, error)
               : buffer_ok(&inspector.wanted, error);
}

bool check_graphs(const struct model *model, struct problems *problems, struct error *error)
{
    for (size_t i = 0; i < model->graphs.count; i++)
        if (!check_graph(model, &model->graphs.meta_graphs[i], problems, error))
            return false;
    return true;
}
