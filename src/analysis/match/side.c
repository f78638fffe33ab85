#include "analysis/match/side.h"

#include "analysis/match/naming.h"
#include "analysis/match/sizes.h"
#include "model/inner_weights.h"
#include "model/labels.h"

#define FEWEST_FLATTENED_CHANNELS 4 /* fewer are more likely the width of a window */
#define EFFORT_PER_WEIGHT 1000

static bool holds_numbers(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    return dtype_is_real_number(dtype) || dtype->kind == KIND_BOOL || dtype->kind == KIND_COMPLEX;
}

/* Keras counts these among the weights, but nothing is computed from them once training is over:
 * the examples that a Normalization has seen, and the state of quantization-aware training. */
static bool is_bookkeeping(const struct tensor *tensor, struct span path)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    if (tensor->fault || tensor->shape.rank > 1)
        return false;
    if (dtype->kind == KIND_SIGNED && !tensor->shape.rank)
        return name_mentions(path, WORDS("count", "_step"));
    return name_mentions(path, WORDS("_quant/min", "_quant/max")) ||
           (name_mentions(path, WORDS("quant_", "quantize_")) &&
            (span_ends_with(path, "_min") || span_ends_with(path, "_max")));
}

static const struct layer **layers_by_tensor(struct model_side *side, const struct tensor_set *set)
{
    const struct layer **layers = WORKSPACE_NEW(side->work, const struct layer *, set->count);
    for (size_t i = 0; layers && i < side->layers->count; i++) {
        const struct layer *layer = &side->layers->items[i];
        for (size_t j = 0; j < layer->weight_count; j++)
            layers[tensor_number(layer->weights[j].tensor)] = layer;
    }
    return layers;
}

static void note_channel_counts(struct model_side *side)
{
    struct buffer counts = {0};
    for (size_t i = 0; i < side->count; i++) {
        const struct weight *weight = &side->weights[i];
        if (weight->rank < 2 || weight->tensor->shape.rank < 3)
            continue;
        uint64_t channels = MAX(weight->dims[0], weight->dims[weight->rank - 1]);
        if (channels >= FEWEST_FLATTENED_CHANNELS)
            BUFFER_PUSH(&counts, channels);
    }
    size_t count = sort_distinct(&counts);
    struct error error;
    side->index.flattened.counts = arena_adopt(side->work->arena, &counts, &error);
    if (side->index.flattened.counts)
        side->index.flattened.count = count;
    else
        workspace_fail(side->work, &error);
}

/* A damaged config costs only the epsilons, for which the usual ones are then tried. */
static const struct layers *layers_of(const struct model *model, struct error *error)
{
    static const struct layers none = {0};
    const struct layers *layers = model_layers(model, error);
    return layers || !error_is_permanent(error) ? layers : &none;
}

static void add_weight(struct model_side *side, struct tensor_path entry, bool is_weight,
                       const struct layer *layer)
{
    struct weight *weight = &side->weights[side->count++];
    weight_init(weight, side->work, entry.tensor, entry.path);
    weight->is_weight = is_weight;
    weight->layer = layer;
    if (!weight->fault)
        index_add(&side->index, whole_part(weight));
}

bool side_load(struct model_side *side, struct workspace *work, const struct model *model,
               bool is_b)
{
    struct error error;
    const struct tensor_set *set = model_tensors(model, &error);
    const struct tensor_label *labels = set ? model_labels(model, &error) : NULL;
    const struct tensor_paths *paths = labels ? by_name_paths(model, &error) : NULL;
    const struct tensor_paths *inner = paths ? inner_weights(model, &error) : NULL;
    *side = (struct model_side){work, inner ? layers_of(model, &error) : NULL,
                                .has_graph = model->graphs.count > 0, .is_b = is_b};
    if (!inner || !side->layers)
        return workspace_fail(work, &error);
    wiring_init(&side->wiring, work, side->layers);
    const struct layer **layers = layers_by_tensor(side, set);
    side->weights = WORKSPACE_NEW(work, struct weight, paths->count + inner->count);
    size_t next_inner = 0;
    work->effort = UINT64_MAX;
    for (size_t i = 0; i < paths->count && workspace_spend(work, 1); i++) {
        const struct tensor *tensor = paths->sorted[i].tensor;
        enum role role = labels[tensor_number(tensor)].role;
        bool is_weight = role == ROLE_WEIGHT;
        while (next_inner < inner->count &&
               span_compare(inner->sorted[next_inner].path, paths->sorted[i].path) < 0)
            add_weight(side, inner->sorted[next_inner++], true, NULL);
        if (!is_b && is_weight && is_bookkeeping(tensor, paths->sorted[i].path)) {
            side->bookkeeping++;
        } else if (!holds_numbers(tensor) && !(is_weight && tensor->fault)) {
            side->passed_over += is_weight;
        } else if (is_weight || (is_b && role == ROLE_OTHER)) {
            add_weight(side, paths->sorted[i], is_weight, layers[tensor_number(tensor)]);
        }
    }
    while (next_inner < inner->count && workspace_spend(work, 1))
        add_weight(side, inner->sorted[next_inner++], true, NULL);
    index_finish(&side->index, work);
    note_channel_counts(side);
    return !work->failed;
}

void side_free(struct model_side *side)
{
    index_free(&side->index);
}

bool side_has_open(const struct model_side *side)
{
    for (size_t i = 0; i < side->count; i++)
        if (side->weights[i].is_weight && weight_is_open(&side->weights[i]))
            return true;
    return false;
}

void step_begin(const struct model_side *from, struct model_side *to, uint64_t effort)
{
    index_refresh(&to->index);
    from->work->effort = effort + EFFORT_PER_WEIGHT * from->count;
}
