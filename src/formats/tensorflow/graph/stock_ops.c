#include "formats/tensorflow/graph/stock_ops.h"

#define OP(...)
#define RELEASE(release, graph_version)                                                            \
    const char stock_release[] = release;                                                          \
    const int stock_graph_version = graph_version;
#include "formats/tensorflow/graph/stock_ops.inc"
#undef OP
#undef RELEASE

#define OP(...) {__VA_ARGS__},
#define RELEASE(...)
static const struct stock_op ops[] = {
#include "formats/tensorflow/graph/stock_ops.inc"
};

static int name_order(const void *name, const void *op)
{
    return span_compare(*(const struct span *)name, span_of(((const struct stock_op *)op)->name));
}

const struct stock_op *stock_op(struct span name)
{
    return bsearch(&name, ops, COUNT_OF(ops), sizeof *ops, name_order);
}

bool is_usual_attribute(const struct stock_op *op, struct span key, struct span text)
{
    struct span all = span_of(op->usual_attributes);
    struct span word;
    for (size_t at = 0; span_next_part(all, ' ', &at, &word);)
        if (span_equal(word, key) || span_equal(word, text))
            return true;
    return false;
}

struct span stock_output_name(const struct stock_op *op, uint32_t *number)
{
    struct span all = span_of(op->outputs);
    struct span name;
    uint32_t left = *number;
    for (size_t at = 0; span_next_part(all, ' ', &at, &name); left--) {
        bool is_list = span_strip_suffix(&name, "*");
        if (is_list && at <= all.size)
            break; /* its length is not known here */
        if (is_list || !left) {
            *number = left;
            return name;
        }
    }
    return SPAN("");
}

const char *package_of_op(struct span name)
{
    static const struct {
        const char *package;
        const char *starts[24];
    } packages[] = {
        {"TensorFlow Text",
         {"TFText>", "CaseFoldUTF8", "ConstrainedSequence", "FastBertNormalize", "FastWordpiece",
          "FindSourceOffsets", "MaxSpanningTree", "NormalizeUTF8", "RegexSplitWithOffsets",
          "RougeL", "SentenceFragments", "Sentencepiece", "SplitMergeTokenize", "TfText",
          "TokenizerFromLogits", "UnicodeScriptTokenize", "WhitespaceTokenize",
          "WordpieceTokenize"}},
        {"TensorFlow Decision Forests", {"SimpleML"}},
        {"TensorFlow Addons", {"Addons>"}},
        {"TensorFlow I/O", {"IO>"}},
        {"TensorFlow Recommenders Addons", {"TFRA>"}},
        {"TensorFlow Quantum", {"Tfq"}},
        {"ScaNN", {"Scann>"}},
        {"Horovod", {"Horovod"}},
        {"TF-TRT", {"TRTEngineOp", "CreateTRTResource", "InitializeTRTResource"}},
        {"TensorFlow 1",
         {"BigQueryReader", "BoostedTrees", "IsBoostedTrees", "GatherTree", "GcsConfigure", "Rpc",
          "TensorForest", "TryRpc"}},
    };
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (span_starts_with_any(name, packages[i].starts))
            return packages[i].package;
    return NULL;
}
