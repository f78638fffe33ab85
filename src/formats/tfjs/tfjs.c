#include "formats/tfjs/tfjs.h"

#include "formats/keras/dialects.h"
#include "formats/keras/keras.h"
#include "formats/state_dict/find_shards.h"
#include "formats/tfjs/graph.h"
#include "formats/tfjs/manifest.h"
#include "model/json.h"
#include "model/names/labels.h"
#include "model/precision.h"

/* The model's own. */
struct tfjs {
    json_t *root;
    json_t *groups;
    json_t *config; /* of a layers model; else NULL */
    json_t *training;
};

static struct span skip_blanks(struct span text)
{
    while (text.size && *text.data && strchr(" \t\r\n", *text.data))
        text = span_from(text, 1);
    return text;
}

static bool has_key(struct span text, const char *quoted)
{
    for (const char *at; (at = memmem(text.data, text.size, quoted, strlen(quoted)));) {
        text = skip_blanks(span_from(text, (size_t)(at - text.data) + strlen(quoted)));
        if (span_starts_with(text, ":"))
            return true;
    }
    return false;
}

/* The manifest mostly comes last, so the start of the file has to tell by other keys. */
static bool starts_as_model(struct span head)
{
    return has_key(head, "\"modelTopology\"") || has_key(head, "\"weightsManifest\"") ||
           has_key(head, "\"modelInitializer\"") || has_key(head, "\"userDefinedMetadata\"") ||
           (has_key(head, "\"convertedBy\"") && span_contains(head, "TensorFlow.js")) ||
           (has_key(head, "\"format\"") &&
            (span_contains(head, "\"graph-model\"") || span_contains(head, "\"layers-model\"")));
}

/* Many shards may push the weights out of sight. */
static bool starts_as_manifest(struct span head)
{
    return (has_key(head, "\"weights\"") && has_key(head, "\"dtype\"") &&
            has_key(head, "\"shape\"") && has_key(head, "\"name\"")) ||
           (has_key(head, "\"paths\"") &&
            (span_contains(head, "shard") || !span_contains(head, "]")));
}

static bool probe(const struct probe *probe, struct bid *bid, struct error *error)
{
    struct span head =
        skip_blanks(span_from(probe->head, span_starts_with(probe->head, "\xEF\xBB\xBF") ? 3 : 0));
    if ((span_starts_with(head, "{") && starts_as_model(head)) ||
        (span_starts_with(head, "[") && starts_as_manifest(head)))
        bid->certainty = CERTAINTY_SURE;
    return true;
}

static bool open_model(struct model *model, struct error *error)
{
    const struct source *source = model_open_file(model, model->location.path, error);
    struct tfjs *own = source ? ARENA_NEW(&model->arena, struct tfjs, 1, error) : NULL;
    if (!own || !(own->root = python_json_read_shared(source, &model->arena, error)))
        return false;
    json_t *topology = json_object_get(own->root, "modelTopology");
    json_t *wrapped = json_object_get(topology, "model_config");
    model->own = own;
    own->groups =
        json_is_array(own->root) ? own->root : json_object_get(own->root, "weightsManifest");
    own->config = wrapped ? wrapped : json_object_get(topology, "class_name") ? topology : NULL;
    own->training = json_object_get(own->root, "trainingConfig");
    own->training = own->training ? own->training : json_object_get(topology, "training_config");
    if (!json_is_array(own->groups) && (!topology || (own->groups && !json_is_null(own->groups))))
        return fail(error, ERROR_DAMAGED, "%s has no manifest of weights; " COPY_AGAIN,
                    source->path);
    bool is_graph = json_is_array(json_object_get(topology, "node"));
    model->tensors_include_operands = is_graph;
    model->title = is_graph      ? "TensorFlow.js graph model"
                   : own->config ? "TensorFlow.js layers model"
                                 : "TensorFlow.js weights";
    return manifest_read(model, own->groups, source->path, error) &&
           (!is_graph || tfjs_read_graph(model, own->root, source, error));
}

static bool label(const struct model *model, const struct tensor_set *set,
                  struct tensor_label *labels, struct arena *arena, struct error *error)
{
    if (!label_constants(model, set, labels, arena, error))
        return false;
    manifest_label(((const struct tfjs *)model->own)->groups, set, labels);
    return true;
}

/* A tensor's name stays its key, so the layers get labels of their own. */
static const struct layers *read_layers(const struct model *model, struct arena *arena,
                                        struct error *error)
{
    static const struct layers none;
    const struct tfjs *own = model->own;
    const struct tensor_set *set = &model->tensors;
    if (!own->config)
        return &none;
    const struct tensor_label *given = model_labels(model, error);
    struct tensor_label *labels =
        given ? ARENA_NEW(arena, struct tensor_label, set->count, error) : NULL;
    const struct keras_config *config =
        labels ? keras_config_read(own->config, own->training, set->path, arena, error) : NULL;
    if (!config)
        return NULL;
    memcpy(labels, given, set->count * sizeof *labels);
    return keras_label_variables(config, set, labels, arena, error)
               ? keras_layers(config, set, labels, arena, error)
               : NULL;
}

static json_t *read_metadata(const struct model *model, struct error *error)
{
    static const char *const keys[] = {"format", "generatedBy", "convertedBy",
                                       "userDefinedMetadata"};
    static const char *const topology_keys[] = {"keras_version", "backend", "versions"};
    const json_t *root = ((const struct tfjs *)model->own)->root;
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(keys) + COUNT_OF(topology_keys); i++) {
        bool is_top = i < COUNT_OF(keys);
        const char *key = is_top ? keys[i] : topology_keys[i - COUNT_OF(keys)];
        const json_t *value =
            json_object_get(is_top ? root : json_object_get(root, "modelTopology"), key);
        /* Jansson marks what it prints, so threads must not share a value. */
        if (value && !json_is_null(value))
            object = json_with_member(object, span_of(key), json_deep_copy(value));
    }
    return object || fail_memory(error) ? object : NULL;
}

static bool describe(const struct model *model, fact_visitor *visit, void *context,
                     struct error *error)
{
    const json_t *root = ((const struct tfjs *)model->own)->root;
    struct span generator = json_text(root, "generatedBy");
    struct span converter = json_text(root, "convertedBy");
    dtype_set weights = quantized_dtypes(&model->tensors);
    AUTO(buffer_free) struct buffer precision = {0};
    if (generator.size)
        visit(context, "Written by", generator);
    if (converter.size)
        visit(context, "Converted by", converter);
    print_dtypes(&precision, weights);
    buffer_add_text(&precision, weights ? " weights, made float when loaded"
                                        : float_precision(&model->tensors));
    visit(context, "Precision", buffer_span(&precision));
    return buffer_ok(&precision, error);
}

static bool check(const struct model *model, struct problems *problems, struct error *error)
{
    const struct tfjs *own = model->own;
    const char *path = model->tensors.path;
    if (has_keras3_inputs(own->config))
        problems_report(problems, SEVERITY_ERROR, PROBLEM_UNLOADABLE, path,
                        "%s has a config of Keras 3 (batch_shape), which TensorFlow.js cannot "
                        "load; convert a model of tf-keras, or an exported SavedModel as a graph "
                        "model",
                        path);
    return !own->config || keras_check_code(own->config, path, problems, error);
}

const struct format tfjs_format = {
    .name = "tfjs",
    .title = "TensorFlow.js",
    .probe = probe,
    .open = open_model,
    .names = {.shared = WORDS("model.json", "*weights.bin"),
              .others = WORDS("*.json"),
              .shards = WORDS("*-of-*")},
    .version = shards_version,
    .label = label,
    .layers = read_layers,
    .describe = describe,
    .metadata = read_metadata,
    .check = check,
};
