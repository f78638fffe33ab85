#include "analysis/match/hints.h"

#include "base/limits.h"

#include <ctype.h>

#define MOST_COLOURS 4
#define MOST_FOLLOWED 64 /* layers, after which one is taken to feed the other */

struct named_layer {
    struct span name; /* first, for span_search */
    const struct layer *layer;
};

struct hint_sources {
    struct workspace *work;
    const struct layer **layer_of_tensor;
    struct named_layer *layers_by_name;
    size_t layer_count;
    bool has_config;
    bool hides_input_arithmetic;
};

/* Of two endings that end alike, the longer comes first. */
static const struct ending {
    const char *text;
    enum job job;
    bool has_outputs_first;
} endings[] = {
    {.text = "depthwise_kernel", .job = JOB_KERNEL},
    {.text = "pointwise_kernel", .job = JOB_KERNEL},
    {.text = "kernel", .job = JOB_KERNEL},
    {.text = "weights", .job = JOB_KERNEL},
    {.text = "weight", .job = JOB_KERNEL, .has_outputs_first = true},
    {.text = "gamma", .job = JOB_GAMMA},
    {.text = "scale", .job = JOB_GAMMA},
    {.text = "beta", .job = JOB_BETA},
    {.text = "offset", .job = JOB_BETA},
    {.text = "bias", .job = JOB_BIAS},
    {.text = "biases", .job = JOB_BIAS},
    {.text = "moving_mean", .job = JOB_MEAN},
    {.text = "running_mean", .job = JOB_MEAN},
    {.text = "mean", .job = JOB_MEAN},
    {.text = "moving_variance", .job = JOB_VARIANCE},
    {.text = "moving_var", .job = JOB_VARIANCE},
    {.text = "running_var", .job = JOB_VARIANCE},
    {.text = "running_std", .job = JOB_VARIANCE}, /* Keras 1 kept the variance under this name */
    {.text = "variance", .job = JOB_VARIANCE},
    {.text = "var", .job = JOB_VARIANCE},
    {.text = "weight_g", .job = JOB_LENGTH},
    {.text = "original0", .job = JOB_LENGTH},
};

static struct weight_hints job_and_scope_of(struct span path)
{
    struct span name = path;
    span_strip_suffix(&name, ":0");
    /* Flax keeps a layer's statistics in another tree than its parameters. */
    if (span_starts_with_any(name, WORDS("params/", "batch_stats/")))
        name = span_from(name, span_before(name, '/').size + 1);
    for (const struct ending *ending = endings; ending < endings + COUNT_OF(endings); ending++) {
        struct span scope = name;
        if (!span_strip_suffix(&scope, ending->text))
            continue;
        if (scope.size) {
            scope.size--;
            if (!strchr("/._", scope.data[scope.size]))
                continue;
        }
        return (struct weight_hints){
            .job = ending->job, .scope = scope, .has_outputs_first = ending->has_outputs_first};
    }
    return (struct weight_hints){.job = JOB_UNKNOWN, .scope = path};
}

/* Whether the path holds one of the words, in either case. */
static bool mentions(struct span path, const char *const *words)
{
    for (; *words; words++)
        if (strcasestr(path.data, *words))
            return true;
    return false;
}

/* In either case: "up" starts a word of "netUp2", and none of "group". */
static bool has_word_starting(struct span path, const char *start)
{
    for (const char *at = strcasestr(path.data, start); at; at = strcasestr(at + 1, start))
        if (at == path.data || !isalpha((unsigned char)at[-1]) ||
            (isupper((unsigned char)*at) && islower((unsigned char)at[-1])))
            return true;
    return false;
}

static const char *length_path_for(struct workspace *work, struct span direction)
{
    const char *ending;
    if (span_strip_suffix(&direction, "_v"))
        ending = "_g";
    else if (span_strip_suffix(&direction, ".original1"))
        ending = ".original0";
    else
        return NULL;
    struct buffer path = {0};
    buffer_add_span(&path, direction);
    buffer_add(&path, ending, strlen(ending) + 1);
    return workspace_adopt(work, &path);
}

/* NULL if the layer's config names none. */
static const char *activation_of(const struct layer *layer)
{
    return json_string_value(json_object_get(layer->settings, "activation"));
}

static void add_kernel_hints(struct weight_hints *hints, const struct hint_sources *sources,
                             struct span path, struct shape shape)
{
    hints->is_embedding = mentions(path, WORDS("embed"));
    hints->makes_queries = mentions(path, WORDS("query", "q_proj", "q_lin"));
    if (shape.rank > 2)
        hints->seems_transposed_convolution =
            mentions(path, WORDS("transp", "deconv")) || has_word_starting(path, "up");
    hints->length_path = length_path_for(sources->work, path);
    bool takes_images = shape.rank == 4 && hints->job == JOB_KERNEL && !hints->has_outputs_first &&
                        shape.dims[2] <= MOST_COLOURS;
    hints->may_take_pixels =
        sources->hides_input_arithmetic || (takes_images && !sources->has_config);
    if (!hints->layer)
        return;
    const char *activation = activation_of(hints->layer);
    hints->feeds_hard_sigmoid = activation && strcmp(activation, "hard_sigmoid") == 0;
    hints->is_ordinary_convolution = span_among(
        hints->layer->class_name, WORDS("Conv1D", "Conv2D", "Conv3D", "SeparableConv2D"));
}

struct weight_hints weight_hints_of(const struct model_hints *model, struct tensor_path entry,
                                    bool is_inner)
{
    struct weight_hints hints = job_and_scope_of(entry.path);
    struct shape shape = entry.tensor->shape;
    /* PyTorch calls the gamma of a normalization "weight", as it does a kernel. */
    if (hints.has_outputs_first && shape.rank == 1)
        hints.job = JOB_GAMMA;
    if (!is_inner)
        hints.layer = model->sources->layer_of_tensor[tensor_number(entry.tensor)];
    if (hints.layer)
        hints.epsilon = hints.layer->epsilon;
    hints.has_no_epsilon = span_is(span_after_last(entry.path, '/'), "variance");
    hints.is_pytorch_variance = span_ends_with(entry.path, "running_var");
    if (shape.rank >= 2 && !entry.tensor->fault)
        add_kernel_hints(&hints, model->sources, entry.path, shape);
    return hints;
}

/* Keras has two such kinds: the number of examples that a Normalization has seen, and the state of
 * quantization-aware training. */
bool only_training_uses(struct tensor_path entry)
{
    const struct tensor *tensor = entry.tensor;
    if (tensor->fault || tensor->shape.rank > 1)
        return false;
    if (tensor_dtype(tensor)->kind == KIND_SIGNED && !tensor->shape.rank)
        return mentions(entry.path, WORDS("count", "_step"));
    if (mentions(entry.path, WORDS("_quant/min", "_quant/max")))
        return true;
    bool is_limit = span_ends_with(entry.path, "_min") || span_ends_with(entry.path, "_max");
    return is_limit && mentions(entry.path, WORDS("quant_", "quantize_"));
}

bool keeps_its_name(struct span source_path, struct span exported_path)
{
    return span_starts_with(exported_path, source_path.data);
}

static bool has_kernel(const struct layer *layer)
{
    return span_among(layer->class_name,
                      WORDS("Dense", "EinsumDense", "Conv1D", "Conv2D", "Conv3D", "Conv2DTranspose",
                            "DepthwiseConv2D", "SeparableConv2D"));
}

/* A layer of any other class may be a block with a wiring of its own. */
static bool is_understood(const struct layer *layer)
{
    if (!layer || !layer->settings)
        return false;
    return has_kernel(layer) ||
           span_among(layer->class_name, WORDS("BatchNormalization", "LayerNormalization",
                                               "Normalization", "Rescaling"));
}

static bool activates(const struct layer *layer)
{
    const char *activation = activation_of(layer);
    if (has_kernel(layer) || span_is(layer->class_name, "Activation"))
        return activation && strcmp(activation, "linear") != 0;
    return span_among(layer->class_name, WORDS("ReLU", "LeakyReLU", "PReLU", "ELU", "Softmax"));
}

/* A layer that is shared by two nested models has a row in each. */
static bool is_same_layer(const struct layer *a, const struct layer *b)
{
    return a == b ||
           (a->weight_count && b->weight_count && a->weights->tensor == b->weights->tensor);
}

static bool may_reach(const struct hint_sources *sources, const struct layer *from,
                      const struct layer *to, int *followed)
{
    /* Only the outermost model's input has nothing before it. Other inputs may be unrecorded. */
    if (!to->input_count)
        return !span_is(to->class_name, "InputLayer") || span_contains(to->name, "/");
    for (size_t i = 0; i < to->input_count; i++) {
        const struct named_layer *input = span_search(to->inputs[i], sources->layers_by_name,
                                                      sources->layer_count, sizeof *input);
        *followed += 1;
        if (!input || *followed > MOST_FOLLOWED)
            return true;
        if (activates(input->layer))
            continue;
        if (is_same_layer(input->layer, from))
            return true;
        if (!has_kernel(input->layer) && may_reach(sources, from, input->layer, followed))
            return true;
    }
    return false;
}

bool may_feed(const struct model_hints *model, const struct layer *from, const struct layer *to)
{
    int followed = 0;
    if (!is_understood(from) || !is_understood(to))
        return true;
    return may_reach(model->sources, from, to, &followed);
}

static bool read_rescaling(const struct layer *layer, struct rescaling *rescaling)
{
    json_t *scale = json_object_get(layer->settings, "scale");
    json_t *offset = json_object_get(layer->settings, "offset");
    *rescaling = (struct rescaling){
        .factor = json_number_value(scale), .offset = json_number_value(offset), .layer = layer};
    return span_is(layer->class_name, "Rescaling") && json_is_number(scale);
}

static void add_config_vector(struct model_hints *hints, const struct layer *layer, const char *key,
                              enum job job)
{
    json_t *list = json_object_get(layer->settings, key);
    size_t count = json_array_size(list);
    if (!count || count > LIMIT_MATCH_CHANNELS)
        return;
    float *values = WORKSPACE_NEW(hints->sources->work, float, count);
    if (!values)
        return;
    for (size_t i = 0; i < count; i++)
        values[i] = (float)json_number_value(json_array_get(list, i));
    struct config_vector vector = {
        .hints = {.job = job, .scope = layer->name, .layer = layer, .epsilon = layer->epsilon},
        .values = values,
        .count = count};
    BUFFER_PUSH(&hints->config_vectors, vector);
}

static void read_layers(struct model_hints *hints, struct hint_sources *sources,
                        const struct layers *layers)
{
    for (size_t i = 0; i < layers->count; i++) {
        const struct layer *layer = &layers->items[i];
        sources->layers_by_name[i] = (struct named_layer){.name = layer->name, .layer = layer};
        for (size_t j = 0; j < layer->weight_count; j++)
            sources->layer_of_tensor[tensor_number(layer->weights[j].tensor)] = layer;
        if (span_is(layer->class_name, "Normalization")) {
            add_config_vector(hints, layer, "mean", JOB_MEAN);
            add_config_vector(hints, layer, "variance", JOB_VARIANCE);
        } else if (span_is(layer->class_name, "Rescaling")) {
            add_config_vector(hints, layer, "scale", JOB_UNKNOWN);
        }
    }
    sort_items(sources->layers_by_name, layers->count, sizeof(struct named_layer), span_order);
    for (size_t i = 0; i < MIN(layers->count, LAYERS_AT_INPUT); i++) {
        const struct layer *layer = &layers->items[i];
        if (read_rescaling(layer, &hints->input_rescalings[hints->input_rescaling_count]))
            hints->input_rescaling_count++;
        if (span_among(layer->class_name,
                       WORDS("TFOpLambda", "TensorFlowOpLayer", "Lambda", "TrueDivide", "Divide")))
            sources->hides_input_arithmetic = true;
    }
    if (layers->count)
        hints->rescales_output =
            read_rescaling(&layers->items[layers->count - 1], &hints->output_rescaling);
}

bool model_hints_load(struct model_hints *hints, struct workspace *work, const struct model *model)
{
    static const struct layers no_layers = {0};
    struct error error;
    const struct tensor_set *tensors = model_tensors(model, &error);
    if (!tensors)
        return workspace_fail(work, &error);
    const struct layers *layers = model_layers(model, &error);
    if (!layers && !error_is_permanent(&error))
        return workspace_fail(work, &error);
    /* A damaged config costs only hints, such as epsilons, for which the usual ones are tried. */
    if (!layers)
        layers = &no_layers;

    struct hint_sources *sources = WORKSPACE_NEW(work, struct hint_sources, 1);
    if (!sources)
        return false;
    /* A model with a graph is taken to be a converter's work. */
    bool has_graph = model->graphs.count > 0;
    bool has_config = layers->count && layers->items[0].settings;
    *sources = (struct hint_sources){
        .work = work,
        .layer_of_tensor = WORKSPACE_NEW(work, const struct layer *, tensors->count),
        .layers_by_name = WORKSPACE_NEW(work, struct named_layer, layers->count),
        .layer_count = layers->count,
        .has_config = has_config,
        .hides_input_arithmetic = has_graph && !has_config};
    *hints = (struct model_hints){.may_merge_constants = has_graph,
                                  .may_invent_constants = has_graph,
                                  .ops_choose_layout = has_graph,
                                  .sources = sources};
    if (work->failed)
        return false;
    read_layers(hints, sources, layers);
    return workspace_buffer_ok(work, &hints->config_vectors);
}

void model_hints_free(struct model_hints *hints)
{
    buffer_free(&hints->config_vectors);
}
