/* Gathers a model's weights into layers, and hands each to the code for its op. */
#include "derived/layout/port.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "derived/layout/module.h"
#include "formats/registry.h"
#include "model/names/natural.h"
#include "model/weights.h"
#include "model/words.h"

struct old_model {
    const struct model *model;
    const struct wiring *wiring;
    const struct layers *layers;
    const struct named_layer *by_name;
    struct buffer weights; /* of struct old_weight, layer by layer */
    struct buffer groups;  /* of struct old_layer */
    struct mentions unused;
    struct arena arena;
};

static void old_model_free(struct old_model *old)
{
    buffer_free(&old->weights);
    buffer_free(&old->groups);
    mentions_free(&old->unused);
    arena_free(&old->arena);
}

static void porting_free(struct porting *porting)
{
    draft_free(&porting->draft);
    buffer_free(&porting->survey.outputs);
    buffer_free(&porting->survey.channels);
    mentions_free(&porting->unordered);
    buffer_free(&porting->name);
    buffer_free(&porting->call);
    buffer_free(&porting->remarks);
}

static const char *advice_on_evidence(const struct old_model *old)
{
    if (old->model->default_graph)
        return "";
    return old->layers->count ? ", and export the model as a SavedModel, whose graph shows it"
                              : ", and give the whole model, with its config or its graph";
}

static bool require_portable(const struct old_model *old, const struct old_weight *weight,
                             struct error *error)
{
    const struct tensor *tensor = weight->tensor;
    const char *path = old->model->location.path;
    if (weight->use.framework == FRAMEWORK_PYTORCH)
        return fail(error, ERROR_WRONG_KIND,
                    "%s: %s is named and laid out as in PyTorch already; leave out -o layout", path,
                    show(weight->path).text);
    bool is_known = weight->use.op && (weight->use.kind || weight->use.evidence == EVIDENCE_CONFIG);
    bool is_separable_bias = !weight->use.op && weight->use.kind == USE_BIAS;
    if (!is_known && !is_separable_bias)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s: smfs cannot tell what the weight %s is for, and so which module takes it; "
                    "see uses.tsv%s",
                    path, show(weight->path).text, advice_on_evidence(old));
    if (!holds_real_floats(tensor) || !tensor->elements)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s: %s holds no floats, so it has no place in a module; give the model as it "
                    "was before it was quantized",
                    path, show(weight->path).text);
    return true;
}

/* A graph may take one scope's variables into several layers. */
static int layer_order(const void *a, const void *b)
{
    const struct old_weight *first = a;
    const struct old_weight *second = b;
    int order = span_compare(first->use.layer, second->use.layer);
    if (order || (first->use.evidence != EVIDENCE_GRAPH && second->use.evidence != EVIDENCE_GRAPH))
        return order;
    return ORDER(first->site.layer, second->site.layer);
}

/* A Normalization counts the samples that it has seen. A frozen graph has one number throughout
 * where it starts a state, or makes a mask. */
static bool is_operand(const struct old_model *old, const struct tensor *tensor, struct use use)
{
    uint64_t repeats = 0;
    if (use.op == LAYER_OTHER && use.evidence == EVIDENCE_CONFIG && tensor->dtype == DTYPE_INT64)
        return !tensor->shape.rank;
    if (old->model->tensors_are_constants && !use.kind)
        tensor_count_repeats(tensor, &repeats, &(struct error){0});
    return use.kind == USE_OPERAND || is_string_of_graph(old->model, tensor) ||
           (repeats && repeats + 1 >= tensor->elements);
}

static bool list_weights(struct old_model *old, struct arena *arena, struct error *error)
{
    const struct tensor_paths *weights = model_weights(old->model, error);
    if (!weights)
        return false;
    for (const struct tensor_path *entry = weights->sorted;
         entry < weights->sorted + weights->count; entry++) {
        if (entry->tensor->fault)
            return fail_with(error, entry->tensor->fault);
        struct old_weight weight = {.path = entry->path,
                                    .use = *use_of(old->wiring->uses, entry->tensor),
                                    .site = *site_of(old->wiring, entry->tensor)};
        if (weight.use.kind == USE_UNUSED)
            mention(&old->unused, weight.path);
        if (weight.use.kind == USE_UNUSED || is_operand(old, entry->tensor, weight.use))
            continue;
        weight.tensor = without_quantization(entry->tensor, arena, error);
        if (!weight.tensor)
            return false;
        BUFFER_PUSH(&old->weights, weight);
    }
    if (!old->weights.size)
        return fail(error, ERROR_NOT_FOUND, "%s has no weights to lay out; see its uses.tsv",
                    old->model->location.path);
    return sort_stably(&old->weights, sizeof(struct old_weight), layer_order) || fail_memory(error);
}

static const struct layer *row_named(const struct old_model *old, struct span name)
{
    const struct named_layer *found =
        span_search(name, old->by_name, old->layers->count, sizeof *found);
    return found ? &old->layers->items[found->number] : NULL;
}

static void read_config(const struct old_model *old, struct old_layer *layer)
{
    const struct layer *row = row_named(old, layer->name);
    if (!row || layer->weights->use.evidence != EVIDENCE_CONFIG)
        return;
    layer->blueprint = old->layers->blueprint(old->layers, (size_t)(row - old->layers->items));
    layer->output = layer_output(row);
    bool has_one_input = row->input_count == 1 && row->call_count <= 1;
    const struct layer *before = has_one_input ? row_named(old, row->inputs[0]) : NULL;
    if (before)
        layer->input = layer_output(before);
    layer->has_channels_first = row->channel_order == CHANNELS_FIRST;
    layer->activation = row->activation;
}

/* The kernel, or else the first of them. */
static const struct old_weight *lead_of(const struct old_layer *layer)
{
    for (size_t i = 0; i < layer->count; i++)
        if (layer->weights[i].use.kind == USE_KERNEL)
            return &layer->weights[i];
    return layer->weights;
}

/* The scope of a variable says more than the name of a node does. */
static struct span name_without_config(const struct old_model *old, const struct old_layer *layer)
{
    const struct old_weight *lead = lead_of(layer);
    bool is_numbered = span_to_decimal(last_part(lead->path), &(uint64_t){0});
    bool has_own_name = !model_holds_constants(old->model) && !is_numbered;
    struct span name = has_own_name ? span_parent(lead->path) : SPAN("");
    if (!name.size)
        name = lead->use.layer.size ? lead->use.layer : lead->path;
    bool is_cell =
        op_is_recurrent(lead->use.op) && span_ends_with(span_without_counter(name), "cell");
    return is_cell && span_parent(name).size ? span_parent(name) : name;
}

static struct old_layer layer_from(const struct old_model *old, struct old_weight *weights,
                                   size_t most)
{
    struct old_layer layer = {.name = weights->use.layer,
                              .weights = weights,
                              .count = 1,
                              .input = SHAPE_UNKNOWN,
                              .output = SHAPE_UNKNOWN};
    while (layer.count < most && layer_order(weights, &weights[layer.count]) == 0)
        layer.count++;
    layer.wired = old->wiring->layers[lead_of(&layer)->site.layer];
    read_config(old, &layer);
    if (!layer.blueprint.class_name.size)
        layer.name = name_without_config(old, &layer);
    return layer;
}

static int model_order(const void *a, const void *b)
{
    const struct old_layer *first = a;
    const struct old_layer *second = b;
    int order = ORDER(first->wired.node, second->wired.node);
    return order ? order : natural_compare(first->name, second->name);
}

/* Layers that would share a name go by their kernels': "depthwise_kernel" gives "depthwise". */
static void tell_apart(struct old_layer *layers, size_t count)
{
    sort_items(layers, count, sizeof *layers, span_order);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && span_equal(layers[past].name, layers[first].name))
            past++;
        for (size_t i = first; i < past && past - first > 1; i++) {
            layers[i].name = lead_of(&layers[i])->path;
            if (!span_strip_suffix(&layers[i].name, "_kernel"))
                span_strip_suffix(&layers[i].name, "/kernel");
        }
    }
}

static bool list_layers(struct old_model *old, struct error *error)
{
    struct old_weight *weights = BUFFER_ITEMS(&old->weights, struct old_weight);
    size_t count = BUFFER_COUNT(&old->weights, struct old_weight);
    for (size_t first = 0; first < count;) {
        struct old_layer layer = layer_from(old, weights + first, count - first);
        BUFFER_PUSH(&old->groups, layer);
        first += layer.count;
    }
    if (!buffer_ok(&old->groups, error))
        return false;
    size_t layer_count = BUFFER_COUNT(&old->groups, struct old_layer);
    tell_apart(BUFFER_ITEMS(&old->groups, struct old_layer), layer_count);
    sort_items(old->groups.data, layer_count, sizeof(struct old_layer), model_order);
    return true;
}

static layer_porter *porter_for(const struct old_layer *layer)
{
    static layer_porter *const porters[] = {
        [LAYER_DENSE] = port_dense,
        [LAYER_CONV] = port_convolution,
        [LAYER_DEPTHWISE_CONV] = port_convolution,
        [LAYER_CONV_TRANSPOSE] = port_convolution,
        [LAYER_EMBEDDING] = port_embedding,
        [LAYER_BATCH_NORM] = port_batch_norm,
        [LAYER_NORM] = port_norm,
        [LAYER_LSTM] = port_recurrent,
        [LAYER_GRU] = port_recurrent,
        [LAYER_RNN] = port_recurrent,
        [LAYER_ATTENTION] = port_attention,
    };
    if (layer->blueprint.variety == VARIETY_STANDARDIZATION)
        return port_batch_norm;
    return layer->blueprint.variety == VARIETY_PRELU ? port_prelu : porters[lead_of(layer)->use.op];
}

/* A recurrent layer's loop hides from the wiring how its kernels reach it. */
static bool is_computed_with(const struct old_weight *weight)
{
    return weight->use.evidence == EVIDENCE_GRAPH && weight->site.layer &&
           weight->use.kind == USE_KERNEL && !op_is_recurrent(weight->use.op) &&
           !weight->site.application.is_direct;
}

static bool port_layer(struct porting *porting, const struct old_model *old,
                       const struct old_layer *layer)
{
    layer_porter *port = porter_for(layer);
    porting->layer = layer;
    if (!port && layer->blueprint.class_name.size)
        return refuse_layer(porting, "no module computes what it does");
    for (size_t i = 0; i < layer->count; i++) {
        if (!require_portable(old, &layer->weights[i], porting->error))
            return false;
        if (is_computed_with(&layer->weights[i]))
            return refuse_layer(porting, "the graph changes %s before it uses it",
                                show(layer->weights[i].path).text);
    }
    if (layer->blueprint.oddity)
        return refuse_layer(porting, "%s", layer->blueprint.oddity);
    if (port && !port(porting))
        return false;
    for (size_t i = 0; i < layer->count; i++)
        if (!layer->weights[i].is_taken)
            return refuse_layer(porting, "there is no place for %s",
                                show(layer->weights[i].path).text);
    return keep_going(porting->error);
}

static bool require_distinct_keys(const struct model *model, struct error *error)
{
    const struct tensor_set *set = &model->tensors;
    for (size_t i = 1; i < set->count; i++)
        if (span_equal(set->tensors[i - 1].key, set->tensors[i].key))
            return fail(error, ERROR_AMBIGUOUS,
                        "%s: two layers would both have %s; rename one of them, and save it again",
                        model->location.path, show(set->tensors[i].key).text);
    return true;
}

static bool describe_layout(struct model *model, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text,
                  "PyTorch's, from %s. Convolutions, batch and group norms and PReLU take the "
                  "channels first. Other modules take x as the original does, unless their line "
                  "says otherwise.",
                  model->title);
    model->format_name = formats_name_of(FRAMEWORK_PYTORCH);
    model->title = "PyTorch state dict";
    model->tensors.noise = NULL;
    return add_to_recipe(model, "Layout", &text, error);
}

static bool describe_leftovers(struct porting *porting, struct old_model *old)
{
    struct model *model = porting->draft.model;
    if (porting->unordered.count &&
        !model_notice(model, porting->error,
                      "smfs cannot follow how the input of %s is flattened, so the port has to "
                      "flatten it as the original does",
                      buffer_text(&porting->unordered.text)))
        return false;
    return add_names_to_recipe(model, "Left out", &old->unused, "no output needs them",
                               porting->error);
}

bool port_to_pytorch(struct model **model, struct error *error)
{
    AUTO(porting_free) struct porting porting = {.error = error};
    AUTO(old_model_free) struct old_model old = {.model = *model};
    if (old.model->tensors_include_operands)
        return fail(error, ERROR_UNSUPPORTED,
                    "%s is a converted model, whose layers may be fused or folded; give -o layout "
                    "the Keras or TensorFlow model that it was made from",
                    old.model->location.path);
    if (!draft_begin(&porting.draft, model, error))
        return false;
    old.layers = model_layers(old.model, error);
    old.wiring = old.layers ? model_wiring(old.model, error) : NULL;
    old.by_name = old.wiring ? index_layers(old.layers, &old.arena, error) : NULL;
    if (!old.by_name || !list_weights(&old, &(*model)->arena, error) || !list_layers(&old, error) ||
        !describe_layout(*model, error))
        return false;
    survey_weights(&porting.survey, BUFFER_ITEMS(&old.weights, struct old_weight),
                   BUFFER_COUNT(&old.weights, struct old_weight), old.wiring);
    if (!buffer_ok(&porting.survey.outputs, error) || !buffer_ok(&porting.survey.channels, error))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&old.groups, struct old_layer); i++)
        if (!port_layer(&porting, &old, &BUFFER_ITEMS(&old.groups, struct old_layer)[i]))
            return false;
    return draft_finish(&porting.draft, error) && require_distinct_keys(*model, error) &&
           describe_leftovers(&porting, &old);
}
