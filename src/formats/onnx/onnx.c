#include "formats/onnx/onnx.h"

#include "formats/foreign.h"
#include "formats/onnx/parser.h"
#include "model/precision.h"

#include <inttypes.h>

#define LATEST_PLAUSIBLE_IR 64
#define FIRST_IR_WITH_OPSETS 3
#define MOST_FIELDS_PROBED 64
#define LONGEST_PRODUCER 1024

/* A SavedModel has its meta graphs where ONNX has the name of its producer. */
static bool is_short_text(struct wire body)
{
    struct span text = wire_size(body) <= LONGEST_PRODUCER ? wire_name(body) : SPAN("\n");
    for (size_t i = 0; i < text.size; i++)
        if ((unsigned char)text.data[i] < ' ')
            return false;
    return true;
}

static bool starts_as_graph(struct wire graph)
{
    uint64_t tag = BYTES_TAG(GRAPH_NODE);
    if (wire_size(graph))
        wire_varint(&graph, &tag);
    return tag == BYTES_TAG(GRAPH_NODE) || tag == BYTES_TAG(GRAPH_NAME) ||
           tag == BYTES_TAG(GRAPH_INITIALIZER) || tag == BYTES_TAG(GRAPH_INPUT);
}

static bool fits_model(const struct field *field)
{
    switch (field->tag) {
    case VARINT_TAG(MODEL_IR_VERSION):
        return field->value <= LATEST_PLAUSIBLE_IR;
    case BYTES_TAG(MODEL_PRODUCER):
    case BYTES_TAG(MODEL_PRODUCER_VERSION):
    case BYTES_TAG(MODEL_DOMAIN):
        return is_short_text(field->body);
    case BYTES_TAG(MODEL_GRAPH):
        return starts_as_graph(field->body);
    case VARINT_TAG(MODEL_VERSION):
    case BYTES_TAG(MODEL_DOC):
    case BYTES_TAG(MODEL_OPSET):
    case BYTES_TAG(MODEL_PROPERTY):
    case BYTES_TAG(MODEL_FUNCTION):
        return true;
    default:
        return false;
    }
}

/* There is no magic number, so every field up to the version and the graph has to fit. */
static bool probe(const struct probe *probe, struct bid *bid, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(probe->source, error);
    struct wire model = wire_on(&reader, whole_of(probe->source));
    bool has_version = false;
    bool has_graph = false;
    struct field field;
    for (int i = 0; i < MOST_FIELDS_PROBED && !bid->certainty && onnx_next(&model, &field) &&
                    fits_model(&field);
         i++) {
        has_version |= field.tag == VARINT_TAG(MODEL_IR_VERSION);
        has_graph |= field.tag == BYTES_TAG(MODEL_GRAPH);
        bid->certainty = has_version && has_graph ? CERTAINTY_LIKELY : CERTAINTY_NONE;
    }
    return !reader.failed || error_is_permanent(error);
}

static void parser_free(struct onnx_parser *parser)
{
    reader_free(&parser->reader);
    tensor_list_free(&parser->main);
    tensor_list_free(&parser->nested);
    part_cache_free(&parser->parts);
    buffer_free(&parser->ports[SIDE_INPUTS]);
    buffer_free(&parser->ports[SIDE_OUTPUTS]);
}

static void release_own(void *object)
{
    struct onnx_model *own = object;
    buffer_free(&own->bodies);
    buffer_free(&own->defined);
    buffer_free(&own->roles);
    buffer_free(&own->matrices);
}

/* Comes first, since a cut explains whatever else is then met. The opsets follow the graph. */
static bool find_cut(struct onnx_parser *parser, struct wire model)
{
    struct reader *reader = &parser->reader;
    const struct source *source = reader->source;
    uint64_t claimed = 0;
    uint64_t version = 0;
    bool has_opset = false;
    for (struct field field; onnx_next(&model, &field);) {
        version = field.tag == VARINT_TAG(MODEL_IR_VERSION) ? field.value : version;
        has_opset |= field.tag == BYTES_TAG(MODEL_OPSET);
        if (field_is_cut(&field))
            claimed = MAX(field.body.at + field.value, field.value);
    }
    if (claimed) {
        error_set(reader->error, ERROR_SHORT_SHARD,
                  "%s is cut short: it holds %" PRIu64 " of %" PRIu64
                  " bytes or more; if it is being copied, wait and open it again; or " COPY_AGAIN,
                  source->path, source->size, claimed);
        return (parser->damage = arena_fault(&parser->model->arena, reader->error));
    }
    if (!reader->failed && !has_opset && version >= FIRST_IR_WITH_OPSETS)
        problems_report(
            &parser->model->problems, SEVERITY_ERROR, problem_of_error(ERROR_DAMAGED), source->path,
            "%s names no opset, so no runtime will load it; it may be cut short, so " COPY_AGAIN,
            source->path);
    return onnx_recover(parser);
}

static void report_nested_faults(struct model *model, const struct tensor_set *nested)
{
    for (size_t i = 0; i < nested->count; i++) {
        const struct fault *fault = nested->tensors[i].fault;
        if (fault)
            problems_add_fault(&model->problems, nested->path, fault);
    }
}

static bool parse(struct onnx_parser *parser, struct error *error)
{
    struct model *model = parser->model;
    struct onnx_model *own = parser->own;
    struct wire message = wire_on(&parser->reader, whole_of(parser->reader.source));
    if (!find_cut(parser, message) || !onnx_read_bodies(parser, message))
        return false;
    if (!tensor_list_finish(&parser->main, error) || !tensor_list_finish(&parser->nested, error) ||
        !onnx_add_signature(parser) || !onnx_find_scales(parser))
        return false;
    if (parser->damage && !model->tensors.count && !listed_node_count(own->graph))
        return fail_with(error, parser->damage);
    model->tensors.incomplete = model->graph_is_damaged = parser->damage;
    own->graph->fault = parser->damage;
    own->graph->constants = own->nested.count ? &own->nested : NULL;
    report_nested_faults(model, &own->nested);
    return listed_graph_finish(own->graph, error);
}

static bool open_model(struct model *model, struct error *error)
{
    const struct source *source = model_open_file(model, model->location.path, error);
    struct onnx_model *own = source ? ARENA_NEW(&model->arena, struct onnx_model, 1, error) : NULL;
    if (!own || !arena_defer(&model->arena, release_own, own, error) ||
        !(own->graph = listed_graph_new(model, source, error)))
        return false;
    own->graph->own = own;
    own->graph->link = onnx_link;
    own->nested = model->tensors;
    model->own = own;
    model->tensors_include_operands = true;
    AUTO(parser_free)
    struct onnx_parser parser = {.model = model,
                                 .own = own,
                                 .reader = reader_on(source, error),
                                 .main = {&model->tensors, &model->arena},
                                 .nested = {&own->nested, &model->arena},
                                 .parts = {model, source->path}};
    return parse(&parser, error);
}

/* Until the model is opened, external data is known only by the usual names. */
static bool version_of(const struct location *location, struct model_version *version,
                       struct error *error)
{
    static const char *const suffixes[] = {".data", "_data"};
    AUTO(arena_free) struct arena scratch = {0};
    struct stat status;
    version->has_all_shards = version_fold(&version->all, location->store, location->path, &status);
    version->mtime = status.st_mtim;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *path = arena_printf(&scratch, error, "%s%s", location->path, suffixes[i]);
        if (!path)
            return false;
        version_fold(&version->all, location->store, path, &status);
    }
    return true;
}

static bool label(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error)
{
    const struct buffer *roles = &((const struct onnx_model *)model->own)->roles;
    if (!label_constants(model, set, labels, arena, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(roles, struct onnx_role); i++) {
        struct onnx_role known = BUFFER_ITEMS(roles, struct onnx_role)[i];
        labels[known.tensor].role = known.role;
    }
    return true;
}

/* It starts with a small version number, and then has the name of its writer or its graph. */
static const char *recognize(struct span head)
{
    if (head.size <= 5 || head.data[0] != VARINT_TAG(MODEL_IR_VERSION) || starts_as_core_ml(head))
        return NULL;
    bool has_version = head.data[1] >= 3 && head.data[1] < 32;
    bool goes_on =
        head.data[2] == BYTES_TAG(MODEL_PRODUCER) || head.data[2] == BYTES_TAG(MODEL_GRAPH);
    return has_version && goes_on ? "an ONNX model" OPEN_IT : NULL;
}

const struct format onnx_format = {
    .name = "onnx",
    .title = "ONNX",
    .probe = probe,
    .open = open_model,
    .names = {.models = WORDS("*.onnx")},
    .recognize = recognize,
    .version = version_of,
    .label = label,
    .unpacked = onnx_unpacked,
    .describe = onnx_describe,
    .metadata = onnx_metadata,
    .check = onnx_check,
};
