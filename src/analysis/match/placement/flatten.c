/* The order of a kernel's rows after a Flatten depends on where the channels lie before it. */
#include "analysis/match/placement/flaws.h"

static uint64_t outputs_of(const struct weight *weight)
{
    struct reading reading = reading_of(weight, weight->hints.use.axes);
    bool is_plain = weight->elements && weight->elements == weight->tensor->elements;
    return is_plain && reading.axes.count ? extent_of(&reading).out : 0;
}

/* By shapes alone: no layer gives so many numbers, and a convolution gives a part of them. */
static bool may_take_flattened(const struct model_side *side, const struct weight *kernel,
                               uint64_t rows)
{
    bool has_source = false;
    for (size_t i = 0; i < side->count && workspace_spend(side->work, cost_of_skipping(i)); i++) {
        const struct weight *weight = &side->weights[i];
        uint64_t outputs = weight != kernel && weight->rank > 1 ? outputs_of(weight) : 0;
        if (outputs == rows)
            return false;
        has_source |= outputs > 1 && rows % outputs == 0 && op_is_convolution(weight->hints.use.op);
    }
    return has_source;
}

static void check_without_graphs(const struct comparison *comparison, uint64_t rows)
{
    struct weight *weight = comparison->weight;
    enum channel_order own = channel_order_of(weight->hints.use.framework);
    enum channel_order other = channel_order_of(comparison->piece->host->hints.use.framework);
    if (own && other && own != other &&
        may_take_flattened(comparison->placing->sides[IN_A], weight, rows))
        leave_open(
            weight,
            comparison->piece->is_flatten
                ? "its rows are reordered for a Flatten that neither file shows"
                : "if it follows a Flatten, its rows have to be reordered, and they are not");
}

/* A model of which only names tell is taken to flatten as its framework does. */
static struct feature_maps presumed_maps(const struct weight *weight, struct feature_maps other)
{
    other.order =
        other.were_moved ? CHANNELS_UNKNOWN : channel_order_of(weight->hints.use.framework);
    return other;
}

void note_flatten(struct comparison *comparison)
{
    const struct weight *weights[] = {comparison->weight, comparison->piece->host};
    const struct wired_layer *a = layer_of(comparison->placing, weights[IN_A]);
    const struct wired_layer *b = layer_of(comparison->placing, weights[IN_B]);
    uint64_t rows = extent_of(&comparison->readings[IN_A]).in;
    struct use use = weights[IN_A]->hints.use;
    bool is_dense = use.op == LAYER_DENSE || weights[IN_B]->hints.use.op == LAYER_DENSE;
    bool is_recurrent = op_is_recurrent(use.op) && use.kind == USE_KERNEL && a->node && b->node;
    if ((!is_dense && !is_recurrent) || rows < 4 ||
        rows != extent_of(&comparison->readings[IN_B]).in)
        return;
    if (!a->node && !b->node) {
        check_without_graphs(comparison, rows);
        return;
    }
    struct feature_maps own = a->node ? a->input : presumed_maps(weights[IN_A], b->input);
    struct feature_maps other = b->node ? b->input : presumed_maps(weights[IN_B], a->input);
    if (own.channels < 2 || own.channels != other.channels || rows <= own.channels)
        return;
    if (own.order && other.order && rows % own.channels == 0) {
        comparison->readings[IN_A].flattened = own;
        comparison->readings[IN_B].flattened = other;
    } else if (own.order != other.order || own.arrangement != other.arrangement ||
               comparison->piece->is_flatten) {
        leave_open(comparison->weight,
                   "the order of its rows depends on a transposition that smfs does not follow");
    }
}
