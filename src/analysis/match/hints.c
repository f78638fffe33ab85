#include "analysis/match/hints.h"

#include "base/limits.h"
#include "model/layers.h"
#include "model/words.h"

#define MOST_COLOURS 4

static enum job job_of_kind(enum use_kind kind)
{
    static const enum job jobs[USE_UNUSED + 1] = {
        [USE_KERNEL] = JOB_KERNEL,     [USE_BIAS] = JOB_BIAS,  [USE_RECURRENT_BIAS] = JOB_BIAS,
        [USE_SCALE] = JOB_GAMMA,       [USE_SHIFT] = JOB_BETA, [USE_MEAN] = JOB_MEAN,
        [USE_VARIANCE] = JOB_VARIANCE,
    };
    return jobs[kind];
}

static enum job job_of_word(struct span word)
{
    if (word_is(word, WORD_WEIGHT))
        return JOB_KERNEL;
    return word_is(word, WORD_LENGTH) ? JOB_LENGTH : job_of_kind(kind_of_word(word));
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

static void add_kernel_hints(struct weight_hints *hints, const struct model_hints *model,
                             struct shape shape)
{
    struct axes axes = hints->use.axes;
    uint32_t layer = hints->site.layer;
    if (axes.count)
        hints->has_outputs_first = axes.of[0] == AXIS_OUT || axes.of[0] == AXIS_GATES;
    bool takes_images = shape.rank == 4 && hints->job == JOB_KERNEL && !hints->has_outputs_first &&
                        shape.dims[2] <= MOST_COLOURS;
    hints->may_take_pixels = model->hides_input_arithmetic || (takes_images && !model->has_config);
    if (model->wiring->is_from_config && layer && layer <= model->layers->count)
        hints->feeds_hard_sigmoid =
            span_is(model->layers->items[layer - 1].activation, "hard_sigmoid");
}

struct weight_hints weight_hints_of(const struct model_hints *model, struct tensor_path entry)
{
    struct weight_hints hints = job_and_scope_of(entry.path);
    struct shape shape = entry.tensor->shape;
    struct use *use = &hints.use;
    *use = *use_of(model->wiring->uses, entry.tensor);
    hints.site = *site_of(model->wiring, entry.tensor);
    hints.epsilon = model->wiring->layers[hints.site.layer].epsilon;
    hints.conversion = model->conversion;
    /* Standard names are the same whichever way an architecture pairs its rows. */
    if (hints.conversion.has_standard_names && hints.site.rotary_order == ROTARY_NEIGHBOURS)
        hints.site.rotary_order = hints.conversion.rotary_order;
    /* PyTorch calls the gamma of a normalization "weight", as it does a kernel. */
    if (hints.has_outputs_first && shape.rank == 1)
        hints.job = JOB_GAMMA;
    if (!use->kind && use->framework == FRAMEWORK_PYTORCH && shape.rank == 1 &&
        (hints.job == JOB_GAMMA || hints.job == JOB_BIAS))
        use->kind = hints.job == JOB_GAMMA ? USE_SCALE : USE_SHIFT;
    if (!hints.job && op_is_recurrent(use->op) && kind_is_vector(use->kind))
        hints.job = JOB_BIAS;
    if (use->evidence == EVIDENCE_GRAPH && job_of_kind(use->kind)) {
        hints.job = job_of_kind(use->kind);
        hints.scope = use->layer;
    }
    hints.has_no_epsilon = span_is(span_after_last(entry.path, '/'), "variance");
    hints.is_pytorch_variance = span_ends_with(entry.path, "running_var");
    if (shape.rank >= 2 && !entry.tensor->fault)
        add_kernel_hints(&hints, model, shape);
    return hints;
}

/* Names seldom tell a convolution from a transposed one, or a dense kernel from a table. */
static enum layer_op op_beside(struct use use, int rank, struct use other)
{
    if (rank == 2 && !use.op && other.op)
        return other.op == LAYER_EMBEDDING ? LAYER_EMBEDDING : LAYER_DENSE;
    if (rank > 2 && op_is_convolution(other.op) && (!use.op || other.evidence > EVIDENCE_NAME))
        return other.op;
    if (rank > 3 && !use.op && !other.op && other.framework)
        return LAYER_CONV;
    return use.op;
}

struct axes axes_beside(const struct weight_hints *weight, int rank,
                        const struct weight_hints *counterpart)
{
    struct use use = weight->use;
    if (use.evidence > EVIDENCE_NAME || weight->job != JOB_KERNEL)
        return use.axes;
    enum layer_op op = op_beside(use, rank, counterpart->use);
    return op == use.op ? use.axes : axes_fit(convention_of(use.framework, op)->kernel, rank);
}

/* Keras has three such kinds: the number of examples that a Normalization has seen, the state of
 * quantization-aware training, and that of a spectral normalization. */
bool only_training_uses(struct tensor_path entry)
{
    const struct tensor *tensor = entry.tensor;
    if (word_is(last_part(entry.path), WORD_SINGULAR_VECTOR))
        return true;
    if (tensor->fault || tensor->shape.rank > 1)
        return false;
    if (tensor_dtype(tensor)->kind == KIND_SIGNED && !tensor->shape.rank)
        return part_has_word(last_part(entry.path), WORD_TRAINING_COUNT);
    return part_has_word(last_part(entry.path), WORD_LIMIT) &&
           part_has_word(entry.path, WORD_QUANTIZER);
}

static uint32_t wired_number(const struct model_hints *hints, const struct layer *layer)
{
    return hints->wiring->is_from_config ? (uint32_t)(layer - hints->layers->items) + 1 : NO_LAYER;
}

static bool read_rescaling(const struct model_hints *hints, const struct layer *layer,
                           struct rescaling *rescaling)
{
    bool has_factor = false;
    *rescaling = (struct rescaling){.layer = wired_number(hints, layer)};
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

static void add_config_vector(struct model_hints *hints, struct workspace *work,
                              const struct layer *layer, const struct layer_constant *constant)
{
    if (!constant->is_list || constant->kind == USE_SHIFT || constant->count > LIMIT_MATCH_CHANNELS)
        return;
    float *values = WORKSPACE_NEW(work, float, constant->count);
    if (!values)
        return;
    for (size_t i = 0; i < constant->count; i++)
        values[i] = (float)constant->values[i];
    struct config_vector vector = {
        .hints = {.job = constant->kind == USE_SCALE ? JOB_UNKNOWN : job_of_kind(constant->kind),
                  .scope = layer->name,
                  .site.layer = wired_number(hints, layer),
                  .epsilon = layer->epsilon},
        .values = values,
        .count = constant->count};
    BUFFER_PUSH(&hints->config_vectors, vector);
}

static void read_layers(struct model_hints *hints, struct workspace *work)
{
    const struct layers *layers = hints->layers;
    for (const struct layer *layer = layers->items; layer < layers->items + layers->count; layer++)
        for (size_t i = 0; i < layer->constant_count; i++)
            add_config_vector(hints, work, layer, &layer->constants[i]);
    for (size_t i = 0; i < MIN(layers->count, LAYERS_AT_INPUT); i++) {
        const struct layer *layer = &layers->items[i];
        if (read_rescaling(hints, layer, &hints->input_rescalings[hints->input_rescaling_count]))
            hints->input_rescaling_count++;
        hints->hides_input_arithmetic |= layer->is_formula;
    }
    hints->rescales_output =
        read_rescaling(hints, &layers->items[layers->count - 1], &hints->output_rescaling);
}

bool model_hints_load(struct model_hints *hints, struct workspace *work, const struct model *model)
{
    static const struct layers no_layers = {0};
    struct error error;
    const struct wiring *wiring = model_wiring(model, &error);
    if (!wiring)
        return workspace_fail(work, &error);
    const struct layers *layers = model_layers(model, &error);
    if (!layers && !error_is_permanent(&error))
        return workspace_fail(work, &error);
    /* A damaged config costs only hints, such as epsilons, for which the usual ones are tried. */
    if (!layers)
        layers = &no_layers;

    /* A model with a graph is taken to be a converter's work. */
    bool has_graph = model->graphs.count > 0;
    bool has_config = layers->count && layers->items[0].settings;
    *hints = (struct model_hints){.may_merge_constants = has_graph,
                                  .may_invent_constants = has_graph,
                                  .ops_choose_layout = has_graph,
                                  .wiring = wiring,
                                  .layers = layers,
                                  .has_config = has_config,
                                  .hides_input_arithmetic = has_graph && !has_config};
    if (model->location.format->conversion && !model->is_unreadable)
        hints->conversion = model->location.format->conversion(model);
    if (layers->count)
        read_layers(hints, work);
    return workspace_buffer_ok(work, &hints->config_vectors);
}

void model_hints_free(struct model_hints *hints)
{
    buffer_free(&hints->config_vectors);
}
