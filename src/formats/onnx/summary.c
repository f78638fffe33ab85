/* metadata.json, the lines of the summary, and what smtool check looks for. */
#include "base/escape.h"
#include "base/limits.h"
#include "formats/onnx/parser.h"
#include "model/json.h"
#include "model/precision.h"
#include "tensor/tensor.h"

#include <inttypes.h>

/* Metadata may hold a vocabulary. */
static json_t *read_text(struct wire body, uint64_t *budget)
{
    uint64_t cost = wire_size(body) + KIB;
    if (cost > *budget)
        reader_over_limit(body.reader, LIMIT_MESSAGE_BYTES, "bytes of metadata");
    *budget -= MIN(cost, *budget);
    const char *bytes =
        body.reader->failed ? NULL : reader_view(body.reader, body.at, wire_size(body));
    return json_name(bytes ? (struct span){bytes, wire_size(body)} : SPAN(""));
}

static bool add_entry(json_t *object, json_t *key, const char *if_empty, json_t *value)
{
    struct span text = span_of_json(key);
    bool added = json_object_setn_new_nocheck(object, text.size ? text.data : if_empty,
                                              text.size ? text.size : strlen(if_empty), value) == 0;
    json_decref(key);
    return added && key;
}

static bool add_field(json_t *object, const struct field *field, uint64_t *budget)
{
    static const char *const names[] = {[MODEL_IR_VERSION] = "ir_version",
                                        [MODEL_PRODUCER] = "producer_name",
                                        [MODEL_PRODUCER_VERSION] = "producer_version",
                                        [MODEL_DOMAIN] = "domain",
                                        [MODEL_VERSION] = "model_version",
                                        [MODEL_DOC] = "doc_string"};
    uint32_t number = field_number(field);
    if (field->tag == BYTES_TAG(MODEL_OPSET))
        return add_entry(json_object_get(object, "opsets"),
                         read_text(wire_find(field->body, OPSET_DOMAIN), budget), "ai.onnx",
                         json_integer((json_int_t)wire_find_varint(field->body, OPSET_VERSION)));
    if (field->tag == BYTES_TAG(MODEL_PROPERTY))
        return add_entry(json_object_get(object, "metadata_props"),
                         read_text(wire_find(field->body, PROPERTY_KEY), budget), "",
                         read_text(wire_find(field->body, PROPERTY_VALUE), budget));
    if (number >= COUNT_OF(names) || (field_type(field) == WIRE_BYTES && !field->value))
        return true;
    json_t *value = field_type(field) == WIRE_BYTES ? read_text(field->body, budget)
                                                    : json_integer((json_int_t)field->value);
    return json_object_set_new(object, names[number], value) == 0;
}

json_t *onnx_metadata(const struct model *model, struct error *error)
{
    const struct source *source = ((const struct onnx_model *)model->own)->graph->source;
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    struct wire message = wire_on(&reader, whole_of(source));
    json_auto_t *object = json_pack("{s{}s{}}", "opsets", "metadata_props");
    uint64_t budget = LIMIT_MESSAGE_BYTES;
    bool is_whole = object;
    for (struct field field; is_whole && onnx_next(&message, &field) && !field_is_cut(&field);)
        is_whole = add_field(object, &field, &budget);
    if (reader.failed && error->code != ERROR_DAMAGED)
        return NULL;
    return is_whole || fail_memory(error) ? json_incref(object) : NULL;
}

static bool is_extension(const struct listed_node *node)
{
    return ((const struct onnx_node *)node->own)->is_extension;
}

static bool uses_op(const struct listed_graph *graph, const char *start)
{
    for (size_t i = 0; i < listed_node_count(graph); i++)
        if (span_starts_with(listed_node_at(graph, i)->op, start))
            return true;
    return false;
}

static bool has_undecoded(const struct tensor_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->tensors[i].undecoded)
            return true;
    return false;
}

static void print_precision(const struct model *model, struct buffer *out)
{
    const struct onnx_model *own = model->own;
    dtype_set weights = quantized_dtypes(&model->tensors) | quantized_dtypes(&own->nested);
    bool unexplained = has_undecoded(&model->tensors) || has_undecoded(&own->nested);
    bool is_static = uses_op(own->graph, "QuantizeLinear") || uses_op(own->graph, "QLinear");
    bool is_dynamic = uses_op(own->graph, "DynamicQuantize");
    if (!weights && !unexplained && !is_static && !is_dynamic) {
        buffer_add_text(out,
                        float_precision(model->tensors.count ? &model->tensors : &own->nested));
        return;
    }
    buffer_add_text(out, is_dynamic  ? "dynamic-range"
                         : is_static ? "quantized weights and activations"
                                     : "quantized weights, float activations");
    buffer_add_text(out, weights ? ": " : "");
    print_dtypes(out, weights);
    buffer_add_text(out, weights ? " weights" : "");
    buffer_add_text(out, unexplained ? "; some weights can be read only as stored" : "");
}

static void print_text(struct buffer *out, const json_t *text)
{
    if (json_string_length(text)) {
        buffer_add_text(out, out->size ? " " : "");
        buffer_add_span(out, span_of_json(text));
    }
}

static void print_opsets(struct buffer *out, json_t *opsets)
{
    const char *domain;
    json_t *version;
    json_object_foreach(opsets, domain, version) buffer_printf(
        out, "%s%s %" PRId64, out->size ? ", " : "", domain, (int64_t)json_integer_value(version));
}

static void visit_line(fact_visitor *visit, void *context, const char *label, struct buffer *line)
{
    if (line->size)
        visit(context, label, buffer_span(line));
    line->size = 0;
}

bool onnx_describe(const struct model *model, fact_visitor *visit, void *context,
                   struct error *error)
{
    const struct onnx_model *own = model->own;
    AUTO(buffer_free) struct buffer line = {0};
    json_auto_t *metadata = onnx_metadata(model, error);
    if (!metadata && !error_is_permanent(error))
        return false;
    print_text(&line, json_object_get(metadata, "producer_name"));
    print_text(&line, json_object_get(metadata, "producer_version"));
    visit_line(visit, context, "Written by", &line);
    print_opsets(&line, json_object_get(metadata, "opsets"));
    visit_line(visit, context, "Opsets", &line);
    if (!model->graph_is_damaged)
        print_precision(model, &line);
    visit_line(visit, context, "Precision", &line);
    if (own->nested.count)
        buffer_printf(&line, "%zu more, in graph/constants/", own->nested.count);
    visit_line(visit, context, "Constants", &line);
    return buffer_ok(&line, error) &&
           listed_graph_describe_ops(own->graph, is_extension, "Custom ops", visit, context, error);
}

static struct span first_undefined(struct names wanted, const struct buffer *defined)
{
    for (size_t i = 0; i < wanted.count; i++)
        if (wanted.items[i].size &&
            !span_search(wanted.items[i], defined->data, BUFFER_COUNT(defined, struct span),
                         sizeof(struct span)))
            return wanted.items[i];
    return SPAN("");
}

/* Scopes are not told apart, so this finds only names that nothing at all defines. */
static bool check_references(const struct onnx_model *own, struct problems *problems,
                             struct error *error)
{
    const struct listed_graph *graph = own->graph;
    const struct endpoint *endpoints = BUFFER_ITEMS(&graph->endpoints, struct endpoint);
    AUTO(buffer_free) struct buffer defined = {0};
    struct span missing = SPAN("");
    buffer_add_span(&defined, buffer_span(&own->defined));
    for (size_t i = 0; i < listed_node_count(graph); i++) {
        struct names outputs = listed_node_at(graph, i)->outputs;
        buffer_add(&defined, outputs.items, outputs.count * sizeof *outputs.items);
    }
    if (!buffer_ok(&defined, error))
        return false;
    sort_items(defined.data, BUFFER_COUNT(&defined, struct span), sizeof(struct span), span_order);
    for (size_t i = 0; i < listed_node_count(graph) && !missing.size; i++)
        missing = first_undefined(listed_node_at(graph, i)->inputs, &defined);
    for (size_t i = 0; i < BUFFER_COUNT(&graph->endpoints, struct endpoint) && !missing.size; i++)
        missing = first_undefined((struct names){&endpoints[i].name, 1}, &defined);
    if (missing.size)
        problems_report(problems, SEVERITY_ERROR, PROBLEM_UNDEFINED_VALUE, graph->source->path,
                        "%s uses the value %s, which is no input, initializer or output of a node; "
                        "export the model again, or " COPY_AGAIN,
                        graph->source->path, show(missing).text);
    return true;
}

bool onnx_check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct onnx_model *own = model->own;
    return (model->graph_is_damaged || check_references(own, problems, error)) &&
           listed_graph_report_ops(own->graph, is_extension, PROBLEM_UNKNOWN_OP,
                                   "ops from outside ONNX", "use a runtime that has them", problems,
                                   error);
}
