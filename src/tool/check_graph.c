#include "tool/check.h"

#include "base/escape.h"
#include "format/fields.h"
#include "format/message.h"
#include "saved_model.pb-c.h"

#include <inttypes.h>

#define MOST_OPS_NOTED 100

static bool runs_python(struct span op)
{
    return span_contains(op, "PyFunc");
}

static bool touches_files(const struct graph_nodes *nodes, const struct graph_node *node,
                          struct reader *reader)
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
    if (span_is(op, "Print"))
        return span_starts_with(
            wire_name(wire_find(node_attribute(node, "output_stream", reader), ATTR_STRING)),
            "file://");
    /* Every model has these in its saver, and in the initializers of a warm start. */
    return span_among(op, of_savers) && !node_is_in_saver_function(nodes, node) &&
           (node->body ||
            !(span_contains(node->name, "save") || span_contains(node->name, "nitializer")));
}

static void note_op(const struct graph_nodes *nodes, const struct graph_node *node,
                    struct problems *problems)
{
    const char *path = nodes->source->path;
    bool is_python = runs_python(node->op->name);
    problems_report(
        problems, SEVERITY_NOTE, is_python ? "python_op" : "file_op", path,
        "%s: %s %s (first at %s%s%s, %" PRIu64 " in all); %s", path, show(node->op->name).text,
        is_python ? "runs Python" : "touches files", show(node->name).text,
        node->body ? " in function " : "", show(node_function(nodes, node)).text, node->op->count,
        is_python ? "it works only in the process that built the graph, and not in TF Serving"
                  : "see which before you load a stranger's model");
}

static void note_ops(const struct graph_nodes *nodes, struct reader *reader,
                     struct problems *problems)
{
    const struct graph_op *noted[MOST_OPS_NOTED];
    size_t count = 0;
    for (size_t i = 0; i < nodes->count && count < MOST_OPS_NOTED; i++) {
        const struct graph_node *node = &nodes->nodes[i];
        bool is_new = runs_python(node->op->name) || touches_files(nodes, node, reader);
        for (size_t j = 0; is_new && j < count; j++)
            is_new = noted[j] != node->op;
        if (is_new) {
            noted[count++] = node->op;
            note_op(nodes, node, problems);
        }
    }
}

static bool check_graph(const struct model *model, const struct meta_graph *graph,
                        struct problems *problems, struct error *error)
{
    const struct graph_nodes *nodes = graph_nodes(graph, error);
    if (!nodes)
        return error_is_permanent(error); /* it is among the model's problems */
    AUTO(reader_free) struct reader reader = reader_on(nodes->source, error);
    note_ops(nodes, &reader, problems);
    if (nodes->fault)
        return true;
    bool is_well_formed =
        graph->whole.source
            ? message_check(wire_on(&reader, graph->whole), &tf__meta_graph__descriptor)
            : message_check(wire_on(&reader, graph->graph), &tf__graph__descriptor);
    if (!is_well_formed)
        return model->graph_is_damaged || problems_absorb(problems, model->location.graph, error);
    return check_variables(model, graph, nodes, problems, error);
}

bool check_graphs(const struct model *model, struct problems *problems, struct error *error)
{
    for (size_t i = 0; i < model->graphs.count; i++)
        if (!check_graph(model, &model->graphs.meta_graphs[i], problems, error))
            return false;
    return true;
}
