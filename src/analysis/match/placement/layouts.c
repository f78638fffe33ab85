/* Whether a weight is laid out as B needs it, and if not, what to change. */
#include "analysis/match/placement/flaws.h"

static bool is_whole(const struct weight *weight, const struct piece *piece)
{
    return piece->elements == weight->elements && piece->elements == piece->host->elements;
}

/* A port may keep a framework's words and not its layout, which shows in kernels that are oblong.
 */
static bool shows_names_to_mislead(const struct placing *placing, struct weight *weight)
{
    const struct piece *piece = weight->pieces;
    if (!is_whole(weight, piece) || are_table_and_kernel(weight, piece->host) ||
        (!is_by_name(weight) && !is_by_name(piece->host)))
        return false;
    struct comparison comparison = comparison_of(placing, weight, piece);
    struct position extent = extent_of(&comparison.readings[IN_A]);
    return comparison.readings[IN_A].axes.count && comparison.readings[IN_B].axes.count &&
           extent.in > 1 && extent.out > 1 && !have_same_channels(&comparison);
}

void survey_layouts(struct placing *placing)
{
    const struct model_side *a = placing->sides[IN_A];
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (weight->piece_count != 1 || weight->rank < 2 || !has_passed(weight))
            continue;
        placing->names_mislead[weight->tensor->shape.rank > 2] |=
            shows_names_to_mislead(placing, weight);
        placing->turned_counts[makes_keys(weight)] += weight->pieces->is_rotary;
    }
}

static const char *advice_on_gates(struct workspace *work, const char *gates)
{
    AUTO(buffer_free) struct buffer order = {0};
    for (const char *letter = gates; *letter; letter++)
        buffer_printf(&order, "%c%s", *letter, *letter == ',' ? " " : "");
    return workspace_printf(work,
                            "B takes the gates in another order; put the gates in the order %s",
                            buffer_text(&order));
}

/* Between frameworks, one may reverse a sequence with ops that smfs does not follow. */
static bool both_record_direction(const struct comparison *comparison)
{
    struct use own = comparison->weight->hints.use;
    struct use other = comparison->piece->host->hints.use;
    return (own.evidence == EVIDENCE_CONFIG && other.evidence == EVIDENCE_CONFIG) ||
           (has_axis(own.axes, AXIS_DIRECTIONS) && has_axis(other.axes, AXIS_DIRECTIONS));
}

/* What is wrong with which gate, projection or direction the piece serves; or NULL. */
static const char *wrong_role(const struct comparison *comparison, const struct flaws *flaws)
{
    struct workspace *work = comparison->placing->work;
    const char *gates = comparison->readings[IN_B].gates;
    if (flaws->bits & FLAW_NO_DIRECTION && both_record_direction(comparison))
        return "B reads the sequence in the other direction; read it as A does";
    if (flaws->bits & FLAW_DIRECTION)
        return "B uses it in the other direction; swap the forward and the backward weights";
    if (flaws->bits & FLAW_PROJECTION)
        return workspace_printf(work, "B uses it for the %s; it belongs to the %s",
                                projection_name(flaws->worst[IN_B].projection),
                                projection_name(flaws->worst[IN_A].projection));
    if (!(flaws->bits & FLAW_GATE))
        return NULL;
    if (strlen(gates) > 1)
        return advice_on_gates(work, gates);
    return workspace_printf(
        work, "B uses its gate %c as gate %c; give the op its gates in the order i, f, c, o",
        flaws->worst[IN_A].gate, flaws->worst[IN_B].gate);
}

/* What is wrong with the order of the piece's inputs, outputs and window, if the axes show that. */
static const char *wrong_order(const struct comparison *comparison, unsigned flaws)
{
    const struct reading *b = &comparison->readings[IN_B];
    AUTO(buffer_free) struct buffer axes = {0};
    bool is_square =
        have_same_channels(comparison) || !is_whole(comparison->weight, comparison->piece);
    bool is_swapped = flaws & FLAW_IN && !(flaws & FLAW_NOT_SWAPPED);
    axes_print(&axes, b->axes);
    if (is_swapped && (is_square || (!is_by_name(comparison->weight) && !is_by_name(b->weight))))
        return workspace_printf(comparison->placing->work,
                                "its inputs and outputs are swapped; lay it out as [%s]",
                                buffer_text(&axes));
    bool has_heads = has_axis(comparison->weight->hints.use.axes, AXIS_HEADS) ||
                     has_axis(b->weight->hints.use.axes, AXIS_HEADS);
    if (!have_same_channels(comparison) && is_whole(comparison->weight, comparison->piece))
        return NULL;
    if (has_heads && flaws & FLAW_OUT && !(flaws & FLAW_IN) && !comparison->piece->is_rotary)
        return "its heads are interleaved; keep the outputs of each head together";
    if (!have_same_channels(comparison))
        return NULL;
    if (flaws & FLAW_WINDOW && !(flaws & (FLAW_IN | FLAW_OUT)))
        return workspace_printf(comparison->placing->work,
                                "its window is turned; lay it out as [%s]", buffer_text(&axes));
    if (flaws & FLAW_IN && b->flattened.order)
        return workspace_printf(
            comparison->placing->work,
            "B flattens with the channels %s%s; reorder the rows after the Flatten to fit",
            b->flattened.order == CHANNELS_FIRST ? "first" : "last",
            is_by_name(b->weight) || is_by_name(comparison->weight)
                ? " (unless PyTorch's code permutes them)"
                : "");
    return NULL;
}

static bool is_as_it_was(const struct weight *weight, const struct piece *piece)
{
    for (int i = 0; i < piece->depth; i++)
        if (piece->loops[i].strides[IN_A] != piece->loops[i].strides[IN_B])
            return false;
    return piece->offsets[IN_A] == piece->offsets[IN_B] &&
           weight->elements == piece->host->elements;
}

/* Where the axes do not settle it, a weight under its own name has to be as it was. */
static void fall_back_on_names(const struct comparison *comparison, const char *question)
{
    struct weight *weight = comparison->weight;
    const struct weight *host = comparison->piece->host;
    bool has_own_name =
        is_under_own_name(weight) && shape_equal(weight->tensor->shape, host->tensor->shape);
    bool is_unmoved = is_as_it_was(weight, comparison->piece);
    bool has_same_dims = memcmp(weight->dims, host->dims, sizeof weight->dims) == 0;
    bool are_alike = !weight->hints.use.kind && !weight->hints.use.framework &&
                     host->hints.use.op == LAYER_OTHER && has_same_dims;
    /* llama.cpp drops axes of length 1, and gives some vectors a row for each group. */
    bool is_at_home = weight->home == host && (has_same_dims || weight->rank == 1);
    if (is_unmoved && (has_own_name || are_alike || is_at_home))
        return;
    if (has_own_name && comparison->placing->names_agree && is_by_name(host) && is_by_name(weight))
        misplace(weight,
                 "it has its own name and shape in B, but another order; leave it as it is");
    else
        leave_open(weight, question);
}

/* Its parts are all in one tensor of its size, and neither gates nor projections explain why they
 * have moved. */
static bool is_shuffled(const struct comparison *comparison, unsigned flaws)
{
    const struct weight *weight = comparison->weight;
    const struct weight *host = comparison->piece->host;
    if (!(flaws & FLAW_OFFSET) || weight->partner_count != 1 ||
        weight->elements != host->elements || op_is_recurrent(weight->hints.use.op) ||
        op_is_recurrent(host->hints.use.op))
        return false;
    return is_under_own_name(weight) || op_is_convolution(host->hints.use.op) ||
           weight->hints.use.op == LAYER_ATTENTION || (!is_by_name(weight) && !is_by_name(host));
}

/* Returns whether the axes settle it. */
static bool check_piece(struct comparison *comparison)
{
    struct weight *weight = comparison->weight;
    const struct weight *host = comparison->piece->host;
    bool has_axes = comparison->readings[IN_A].axes.count && comparison->readings[IN_B].axes.count;
    bool may_mislead = weight->rank > 1 &&
                       comparison->placing->names_mislead[weight->tensor->shape.rank > 2] &&
                       (is_by_name(weight) || is_by_name(host));
    check_rotary(comparison->placing, weight, comparison->piece);
    if (!has_axes || may_mislead) {
        if (!comparison->piece->is_rotary)
            fall_back_on_names(comparison, comparison->readings[IN_A].axes.count && !may_mislead
                                               ? "B does not record what its axes mean"
                                               : "the files do not record what its axes mean");
        return false;
    }
    note_flatten(comparison);
    struct flaws flaws = find_flaws(comparison);
    if (flaws.bits & (FLAW_IN | FLAW_OUT | FLAW_WINDOW) && fits_without_flaws(comparison))
        flaws.bits = 0;
    const char *mistake = wrong_order(comparison, flaws.bits);
    if (!mistake)
        mistake = wrong_role(comparison, &flaws);
    if (!mistake && is_shuffled(comparison, flaws.bits))
        mistake = "its parts are in another order; leave them as they were";
    if (comparison->piece->is_rotary)
        flaws.bits &= ~FLAW_OUT;
    bool has_gates = weight->hints.use.op == LAYER_LSTM || weight->hints.use.op == LAYER_GRU;
    if (mistake)
        misplace(weight, mistake);
    else if (flaws.bits & (FLAW_IN | FLAW_OUT | FLAW_WINDOW))
        fall_back_on_names(comparison, "its elements are in an order that the axes do not explain");
    else if (flaws.bits & FLAW_OFFSET &&
             !(host->hints.site.fuses_in_order && shown_projection(weight)))
        fall_back_on_names(comparison,
                           "the files do not record which part of a fused weight does what");
    else if (has_gates && !comparison->readings[IN_A].gates)
        fall_back_on_names(comparison, "the files do not record the order of the gates");
    else if (flaws.bits & FLAW_NO_DIRECTION)
        leave_open(weight, "the files do not show that it runs in the same direction");
    return mistake || !(flaws.bits & (FLAW_IN | FLAW_OUT));
}

void check_layout(const struct placing *placing, struct weight *weight)
{
    if (weight->elements < 2 || !weight_varies(weight))
        return;
    weight->layout_is_checked = true;
    for (size_t i = 0; i < weight->piece_count; i++) {
        const struct piece *piece = &weight->pieces[i];
        if (!piece->varies && weight->piece_count > 1)
            continue;
        struct comparison comparison = comparison_of(placing, weight, piece);
        if (!are_table_and_kernel(weight, piece->host))
            weight->layout_is_checked &= check_piece(&comparison);
    }
}
