#include "analysis/match/hints.h"

#include "base/limits.h"
#include "model/words.h"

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

static enum job job_of_word(struct span word)
{
    static const enum job jobs[USE_UNUSED] = {
        [USE_KERNEL] = JOB_KERNEL, [USE_BIAS] = JOB_BIAS, [USE_SCALE] = JOB_GAMMA,
        [USE_SHIFT] = JOB_BETA,    [USE_MEAN] = JOB_MEAN, [USE_VARIANCE] = JOB_VARIANCE,
    };
    if (word_is(word, WORD_WEIGHT))
        return JOB_KERNEL;
    return word_is(word, WORD_LENGTH) ? JOB_LENGTH : jobs[kind_of_word(word)];
}

/* Older frameworks end a layer's name with an underscore: "bn1_moving_mean". */
static struct weight_hints job_and_scope_of(struct span path)
{
    struct span name = path;
    span_strip_suffix(&name, ":0");
    /* Flax keeps a layer's statistics in another tree than its parameters. */
    if (span_starts_with_any(name, WORDS("params/", "batch_stats/")))
        name = span_from(name, span_before(name, '/').size + 1);
    for (struct span word = last_part(name); word.size;
         word = span_from(word, span_before(word, '_').size + 1)) {
        bool is_numbered = span_without_counter(word).size < word.size;
        enum job job = is_numbered ? JOB_UNKNOWN : job_of_word(word);
        if (job)
            return (struct weight_hints){
                .job = job,
                .scope = span_head(name, name.size - MIN(word.size + 1, name.size)),
                .has_outputs_first = word_is(word, WORD_WEIGHT)};
    }
    return (struct weight_hints){.job = JOB_UNKNOWN, .scope = path};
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

static void add_kernel_hints(struct weight_hints *hints, const struct hint_sources *sources,
                             struct span path, struct shape shape)
{
    hints->is_embedding = part_has_word(path, WORD_EMBEDDING);
    hints->makes_queries = part_has_word(path, WORD_QUERY);
    if (shape.rank > 2)
        hints->seems_transposed_convolution =
            part_has_word(path, WORD_TRANSPOSED) || part_has_word(path, WORD_UPSAMPLING);
    hints->length_path = length_path_for(sources->work, path);
    bool takes_images = shape.rank == 4 && hints->job == JOB_KERNEL && !hints->has_outputs_first &&
                        shape.dims[2] <= MOST_COLOURS;
    hints->may_take_pixels =
        sources->hides_input_arithmetic || (takes_images && !sources->has_config);
    if (!hints->layer)
        return;
    hints->feeds_hard_sigmoid = span_is(hints->layer->activation, "hard_sigmoid");
    hints->is_ordinary_convolution = hints->layer->op == LAYER_CONV;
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
        return part_has_word(last_part(entry.path), WORD_TRAINING_COUNT);
    return part_has_word(last_part(entry.path), WORD_LIMIT) &&
           part_has_word(entry.path, WORD_QUANTIZER);
}

bool keeps_its_name(struct span source_path, struct span exported_path)
{
    return span_starts_with(exported_path, source_path.data);
}

static bool has_kernel(const struct layer *layer)
{
    return layer->op >= LAYER_DENSE && layer->op <= LAYER_CONV_TRANSPOSE;
}

/* Any other layer may be a block with a wiring of its own. */
static bool is_understood(const struct layer *layer)
{
    return layer && layer->settings && (has_kernel(layer) || layer->is_affine);
}

static bool activates(const struct layer *layer)
{
    return layer->activation.size && (layer->op || layer->is_activation);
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
        return !to->is_input || span_contains(to->name, "/");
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
    bool has_factor = false;
    *rescaling = (struct rescaling){.layer = layer};
    for (size_t i = 0; i < layer->constant_count; i++) {
        const struct layer_constant *constant = &layer->constants[i];
        if (constant->kind == USE_SCALE && !constant->is_list) {
            rescaling->factor = constant->values[0];
            has_factor = true;
        } else if (constant->kind == USE_SHIFT && !constant->is_list) {
            rescaling->offset = constant->values[0];
        }
    }
    return has_factor;
}

static void add_config_vector(struct model_hints *hints, const struct layer *layer,
                              const struct layer_constant *constant)
{
    if (!constant->is_list || constant->kind == USE_SHIFT || constant->count > LIMIT_MATCH_CHANNELS)
        return;
    float *values = WORKSPACE_NEW(hints->sources->work, float, constant->count);
    if (!values)
        return;
    for (size_t i = 0; i < constant->count; i++)
        values[i] = (float)constant->values[i];
    enum job job = constant->kind == USE_MEAN       ? JOB_MEAN
                   : constant->kind == USE_VARIANCE ? JOB_VARIANCE
                                                    : JOB_UNKNOWN;
    struct config_vector vector = {
        .hints = {.job = job, .scope = layer->name, .layer = layer, .epsilon = layer->epsilon},
        .values = values,
        .count = constant->count};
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
        for (size_t j = 0; j < layer->constant_count; j++)
            add_config_vector(hints, layer, &layer->constants[j]);
    }
    sort_items(sources->layers_by_name, layers->count, sizeof(struct named_layer), span_order);
    for (size_t i = 0; i < MIN(layers->count, LAYERS_AT_INPUT); i++) {
        const struct layer *layer = &layers->items[i];
        if (read_rescaling(layer, &hints->input_rescalings[hints->input_rescaling_count]))
            hints->input_rescaling_count++;
        sources->hides_input_arithmetic |= layer->is_formula;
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
