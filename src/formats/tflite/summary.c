/* What a model computes in, and what it needs besides the plain interpreter. */
#include "base/escape.h"
#include "formats/tflite/parser.h"
#include "model/json.h"
#include "model/precision.h"

static const struct tflite_node *own_of(const struct listed_node *node)
{
    return node->own;
}

static bool is_flex(const struct listed_node *node)
{
    return own_of(node)->is_custom && span_starts_with(node->op, "Flex");
}

static bool is_custom(const struct listed_node *node)
{
    return own_of(node)->is_custom && !is_flex(node);
}

static bool is_unknown(const struct listed_node *node)
{
    return own_of(node)->is_unknown;
}

static bool gives_floats(const struct listed_node *node)
{
    return own_of(node)->gives_floats;
}

static bool has_float_ports(const struct listed_graph *graph)
{
    const struct endpoint *endpoints = BUFFER_ITEMS(&graph->endpoints, struct endpoint);
    for (size_t i = 0; i < BUFFER_COUNT(&graph->endpoints, struct endpoint); i++)
        if (dtype_of(endpoints[i].dtype)->kind == KIND_FLOAT)
            return true;
    return false;
}

static bool print_precision(const struct model *model, struct buffer *out, struct error *error)
{
    const struct listed_graph *graph = model->own;
    dtype_set weights = quantized_dtypes(&model->tensors);
    dtype_set activations = 0;
    bool computes_floats = false;
    for (size_t i = 0; i < listed_node_count(graph); i++) {
        const struct tflite_node *node = own_of(listed_node_at(graph, i));
        activations |= node->quantized_dtype ? dtype_bit(node->quantized_dtype) : 0;
        computes_floats |= node->gives_floats;
    }
    if (!activations && !weights) {
        buffer_add_text(out, float_precision(&model->tensors));
        return true;
    }
    buffer_add_text(out, !activations      ? "dynamic-range: "
                         : computes_floats ? "integer with float fallback: "
                                           : "full-integer: ");
    print_dtypes(out, weights);
    buffer_add_text(out, weights ? " weights, " : "");
    print_dtypes(out, activations);
    buffer_add_text(out, activations ? " activations" : "float activations");
    if (activations && !computes_floats && has_float_ports(graph))
        buffer_add_text(out, ", float inputs or outputs");
    if (!activations || !computes_floats)
        return true;
    buffer_add_text(out, "; float in ");
    return listed_graph_print_ops(graph, gives_floats, out, error);
}

static void visit_text(fact_visitor *visit, void *context, const char *label, const json_t *text)
{
    if (span_of_json(text).size)
        visit(context, label, span_of_json(text));
}

bool tflite_describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    AUTO(buffer_free) struct buffer precision = {0};
    json_auto_t *metadata = tflite_metadata(model, error);
    if ((!metadata && !error_is_permanent(error)) || !print_precision(model, &precision, error) ||
        !buffer_ok(&precision, error))
        return false;
    visit_text(visit, context, "Name", json_object_get(json_object_get(metadata, "model"), "name"));
    visit_text(visit, context, "TensorFlow",
               json_object_get(json_object_get(metadata, "converter"), "tensorflow_version"));
    visit_text(visit, context, "Min runtime", json_object_get(metadata, "min_runtime_version"));
    /* What is left of a damaged model says nothing of the rest. */
    if (!model->graph_is_damaged)
        visit(context, "Precision", buffer_span(&precision));
    return listed_graph_describe_ops(model->own, is_flex, "Flex ops", visit, context, error) &&
           listed_graph_describe_ops(model->own, is_custom, "Custom ops", visit, context, error);
}

static bool is_packed(const struct model *model, const char *name)
{
    AUTO(buffer_free) struct buffer path = {0};
    buffer_printf(&path, ASSETS_FOLDER "/%s", name);
    return path.failed || asset_find(&model->assets, buffer_span(&path));
}

static void check_files(const struct model *model, const json_t *owner, struct problems *problems)
{
    const char *path = model->tensors.path;
    const json_t *files = json_object_get(owner, "files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = json_string_value(json_array_get(files, i));
        if (!is_packed(model, name))
            problems_report(problems, SEVERITY_WARNING, PROBLEM_MISSING_ASSET, path,
                            "%s names %s in its metadata, but that is not packed at its end, so it "
                            "may be cut short; " COPY_AGAIN,
                            path, show(span_of(name)).text);
    }
}

static bool check_packed_files(const struct model *model, struct problems *problems,
                               struct error *error)
{
    json_auto_t *metadata = tflite_metadata(model, error);
    if (!metadata)
        return problems_absorb(problems, model->tensors.path, error);
    const json_t *about = json_object_get(metadata, "model");
    check_files(model, about, problems);
    for (enum side side = SIDE_INPUTS; side <= SIDE_OUTPUTS; side++) {
        const json_t *ports = json_object_get(about, side == SIDE_INPUTS ? "inputs" : "outputs");
        for (size_t i = 0; i < json_array_size(ports); i++)
            check_files(model, json_array_get(ports, i), problems);
    }
    return true;
}

bool tflite_check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct listed_graph *graph = model->own;
    return check_packed_files(model, problems, error) &&
           listed_graph_report_ops(graph, is_flex, PROBLEM_FLEX_OP, "TensorFlow's own kernels",
                                   "link the Flex delegate (select TF ops)", problems, error) &&
           listed_graph_report_ops(graph, is_custom, PROBLEM_UNKNOWN_OP, "custom ops",
                                   "register them with the interpreter", problems, error) &&
           listed_graph_report_ops(graph, is_unknown, PROBLEM_UNKNOWN_OP,
                                   "built-in ops that are newer than smfs", "use a recent runtime",
                                   problems, error);
}
