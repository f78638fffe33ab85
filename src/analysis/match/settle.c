#include "analysis/match/settle.h"

#include "analysis/match/compare/loss.h"
#include "analysis/match/compare/rising.h"
#include "analysis/match/compare/sample.h"

static void note_types(struct finding *finding, const struct weight *a, const struct weight *b,
                       bool is_equal)
{
    bool same_type = a->tensor->dtype == b->tensor->dtype;
    if (same_type && is_equal)
        return;
    if (weight_has_blocks(a) || weight_has_blocks(b)) {
        finding->how |= HOW_QUANTIZED;
        finding->coarser_type =
            usual_error(a) > usual_error(b) ? a->tensor->dtype : b->tensor->dtype;
    } else if (weight_is_quantized(a) || weight_is_quantized(b)) {
        finding->how |= HOW_QUANTIZED;
        finding->coarser_type = weight_is_quantized(b) ? b->tensor->dtype : a->tensor->dtype;
    } else if (!same_type) {
        bool a_is_coarser = weight_rounding(a).relative > weight_rounding(b).relative;
        finding->how |= HOW_CAST;
        if (!finding->coarser_type)
            finding->coarser_type = a_is_coarser ? a->tensor->dtype : b->tensor->dtype;
    }
}

static void note_layout(struct finding *finding, const struct pairing *pairing)
{
    struct weight *weight = pairing->a.weight;
    const struct layout *layout = &pairing->layout;
    const struct tensor *tensor = weight->tensor;
    if (layout->is_flatten)
        finding->reason =
            weight->rank > 1 ? "rows reordered as after a Flatten" : "reordered as after a Flatten";
    if (layout->is_rotary)
        finding->reason = "rows reordered as for a rotary embedding";
    if (!tensor || !weight->elements || layout->order_count < 0 ||
        tensor_dtype(tensor)->kind == KIND_COMPLEX ||
        tensor_dtype(pairing->b.weight->tensor)->kind == KIND_COMPLEX) {
        finding->how |= layout->how;
        return;
    }
    int *axes = WORKSPACE_NEW(weight->work, int, (size_t)tensor->shape.rank);
    if (axes)
        finding->how |= pairing_axes(pairing, axes);
    finding->axes = axes;
}

static const struct pairing *typical_of(const struct pairing *pairings, size_t count)
{
    for (size_t i = 0; count > 1 && i < count; i++)
        if (part_varies(&pairings[i].a))
            return &pairings[i];
    return pairings;
}

/* Calibration sees only the rows of a table that its samples use, and cuts off the others. */
static bool is_clipped(const struct pairing *pairing)
{
    const struct tensor *tensor = pairing->b.weight->tensor;
    const struct quantization *quantization = tensor->quantization;
    if (!pairing->deviation.differing || !quantization || quantization->count != 1 ||
        !quantization->scales || !quantization->zero_points || tensor->dtype != DTYPE_INT8)
        return false;
    double steps = (part_at(&pairing->a, pairing->deviation.at).value - quantization->offset) /
                       quantization->scales[0] +
                   (double)quantization->zero_points[0];
    bool are_few = pairing->deviation.differing < pairing->deviation.compared / 4;
    return are_few && (steps < INT8_MIN || steps > INT8_MAX);
}

struct finding finding_of(const struct pairing *pairings, size_t count, const struct weight *like)
{
    struct finding finding = {.how = count > 1 ? HOW_SPLIT : 0};
    const struct pairing *typical = typical_of(pairings, count);
    const char *doubt = NULL;
    const char *wiped_out = NULL;
    note_layout(&finding, typical);
    for (const struct pairing *pairing = pairings; pairing < pairings + count; pairing++) {
        deviation_add(&finding.deviation, pairing->deviation);
        note_types(&finding, like, pairing->b.weight, pairing->deviation.largest == 0);
        if (pairing->b.length)
            finding.how |= HOW_JOINED;
        if (!wiped_out)
            wiped_out = what_is_wiped_out(pairing);
        if (!doubt)
            doubt = pairing->layout.doubt;
        if ((pairing->layout.how ^ typical->layout.how) & HOW_TRANSPOSED &&
            part_varies(&pairing->a) && pairing->a.elements == typical->a.elements)
            doubt = "some of its parts are transposed, and others are not";
    }
    if (!doubt)
        doubt = doubt_for_inversions(&finding.deviation);
    finding.loss = loss_of(&finding.deviation, typical->b.weight,
                           pairings->a.weight->rank < 2 || like->hints.job == JOB_BIAS);
    if (finding.deviation.differing || wiped_out)
        finding.verdict = VERDICT_DIFFERS;
    else if (doubt)
        finding.verdict = VERDICT_SUSPECT;
    else
        finding.verdict = finding.deviation.largest == 0 ? VERDICT_EXACT : VERDICT_ROUNDED;
    if (count == 1 && is_clipped(pairings))
        finding.reason = "that is beyond the range to which B was quantized";
    if (finding.deviation.is_unusual)
        finding.reason = "that is more than is usual for the type, so B was made from other values";
    if (wiped_out || doubt)
        finding.reason = wiped_out ? wiped_out : doubt;
    return finding;
}

void settle(struct weight *weight, struct finding finding, struct weight *const *partners,
            size_t count)
{
    weight->finding = finding;
    weight->partners = WORKSPACE_NEW(weight->work, struct weight *, count);
    weight->partner_count = 0;
    weight->piece_count = 0;
    weight->carrier = NULL;
    uint64_t mark = ++weight->work->latest_mark;
    for (size_t i = 0; weight->partners && i < count; i++) {
        if (!partners[i] || partners[i]->mark == mark)
            continue;
        partners[i]->mark = mark;
        weight->partners[weight->partner_count++] = partners[i];
    }
}

void claim(struct weight *weight, struct finding finding, struct weight *const *sources,
           size_t count)
{
    if (!weight || !weight_is_open(weight))
        return;
    struct finding mirrored = {.verdict = finding.verdict,
                               .how = finding.how & ~(HOW_SPLIT | HOW_JOINED),
                               .coarser_type = finding.coarser_type,
                               .deviation = finding.deviation,
                               .reason = finding.reason,
                               .loss = finding.loss};
    mirrored.how |= finding.how & HOW_SPLIT ? HOW_JOINED : 0;
    mirrored.how |= finding.how & HOW_JOINED ? HOW_SPLIT : 0;
    mirrored.fold = finding.fold ? "out of these" : NULL;
    settle(weight, mirrored, sources, count);
}

static bool is_symmetric(struct pairing pairing)
{
    struct grid grid = part_grid(&pairing.a);
    pairing.b = pairing.a;
    pairing.layout = (struct layout){
        .depth = 2,
        .loops = {{.length = grid.dims[1], .strides = {grid.strides[1], grid.strides[0]}},
                  {.length = grid.dims[0], .strides = {grid.strides[0], grid.strides[1]}}}};
    return pairing_probe(&pairing) < INFINITY;
}

static enum matrix_fate fate_of(const struct pairing *pairing)
{
    struct grid grid = part_grid(&pairing->a);
    const struct shape shape = pairing->a.weight->tensor->shape;
    bool is_transposed = pairing->layout.how & HOW_TRANSPOSED;
    if (grid.rank != 2 || shape.rank < 2 || pairing->layout.order_count != 2 ||
        pairing->layout.how & HOW_RESHAPED)
        return MATRIX_NONE;
    /* With axes of length 1 it may be a table of positions, or a convolution of one channel. */
    if (shape.rank > 2 &&
        !(shape.rank == 4 && shape.dims[0] == shape.dims[1] && shape.dims[0] == 1))
        return MATRIX_NONE;
    if (grid.dims[0] != grid.dims[1])
        return is_transposed ? MATRIX_TRANSPOSED : MATRIX_KEPT;
    if (is_transposed)
        return MATRIX_SQUARE_TRANSPOSED;
    return is_symmetric(*pairing) ? MATRIX_NONE : MATRIX_SQUARE_KEPT;
}

/* A piece has A's side first, whichever model was looked for in the other. */
static struct piece piece_of(const struct pairing *pairing)
{
    const struct layout *layout = &pairing->layout;
    const struct part *parts[] = {&pairing->a, &pairing->b};
    int a = pairing->a.weight->is_in_b;
    int b = 1 - a;
    struct loop *loops = WORKSPACE_NEW(pairing->a.weight->work, struct loop, (size_t)layout->depth);
    for (int i = 0; loops && i < layout->depth; i++) {
        const struct loop *loop = &layout->loops[i];
        loops[i] =
            (struct loop){.length = loop->length, .strides = {loop->strides[a], loop->strides[b]}};
    }
    return (struct piece){.host = parts[b]->weight,
                          .offsets = {parts[a]->offset, parts[b]->offset},
                          .elements = pairing->a.elements,
                          .loops = loops,
                          .depth = loops ? layout->depth : 0,
                          .varies = part_varies(&pairing->a),
                          .is_flatten = layout->is_flatten,
                          .is_rotary = layout->is_rotary,
                          .head_width = layout->head_width,
                          .rotary_order = a ? ROTARY_UNKNOWN : layout->rotary_order};
}

static void keep_pieces(struct weight *weight, const struct pairing *pairings, size_t count)
{
    struct piece *pieces = WORKSPACE_NEW(weight->work, struct piece, count);
    for (size_t i = 0; pieces && i < count; i++)
        pieces[i] = piece_of(&pairings[i]);
    weight->pieces = pieces;
    weight->piece_count = pieces ? count : 0;
}

void settle_pairings(struct finding finding, const struct pairing *pairings, size_t count)
{
    struct weight *weight = pairings->a.weight;
    struct weight **partners = WORKSPACE_NEW(weight->work, struct weight *, count);
    if (!partners)
        return;
    for (size_t i = 0; i < count; i++) {
        partners[i] = pairings[i].b.weight;
        claim(partners[i], finding, &weight, 1);
        if (weight->is_in_b && !partners[i]->piece_count && !pairings[i].b.length)
            keep_pieces(partners[i], &pairings[i], 1);
    }
    settle(weight, finding, partners, count);
    if (!weight->is_in_b)
        keep_pieces(weight, pairings, count);
    weight->matrix = fate_of(typical_of(pairings, count));
}
