/* A weight with as many inputs as outputs fits either way round. Where nothing tells what its axes
 * mean, the other weights may. */
#include "analysis/match/steps.h"

#define FEW_TABLES 2 /* so many matrices may be embeddings, of tokens and of positions */

static void doubt(struct weight *weight, const char *reason)
{
    if (weight->layout_is_checked || !verdict_passes(weight->finding.verdict))
        return;
    weight->finding.verdict = VERDICT_SUSPECT;
    weight->finding.placement = PLACEMENT_UNCHECKED;
    weight->finding.reason = reason;
}

static enum matrix_fate telling_fate(const struct weight *weight, bool ops_choose_layout)
{
    /* No framework transposes an embedding. */
    if (weight->matrix != MATRIX_TRANSPOSED && weight->matrix != MATRIX_SQUARE_TRANSPOSED &&
        weight->partner_count &&
        (weight->hints.use.kind == USE_TABLE || weight->partners[0]->hints.use.kind == USE_TABLE))
        return MATRIX_NONE;
    /* Where PyTorch's exporter hands a matrix on under its own name, the op takes it as it is. */
    if (ops_choose_layout && weight->matrix == MATRIX_SQUARE_KEPT && weight->partner_count &&
        weight->hints.has_outputs_first && weight->partners[0] == weight->namesake)
        return MATRIX_NONE;
    return weight->matrix;
}

static void doubt_matrices(struct model_side *a, const struct model_side *b)
{
    bool ops_choose_layout = a->hints.ops_choose_layout || b->hints.ops_choose_layout;
    size_t tally[MATRIX_FATES] = {0};
    for (size_t i = 0; i < a->count; i++)
        tally[telling_fate(&a->weights[i], ops_choose_layout)]++;
    bool is_alone = tally[MATRIX_SQUARE_KEPT] == 1 &&
                    tally[MATRIX_TRANSPOSED] + tally[MATRIX_SQUARE_TRANSPOSED] > 0;
    /* A port that transposes only where shapes disagree leaves every square matrix as it was. */
    bool are_all = tally[MATRIX_TRANSPOSED] && !tally[MATRIX_SQUARE_TRANSPOSED];
    bool doubts_kept = !tally[MATRIX_KEPT] && (is_alone || are_all);
    bool doubts_transposed = !ops_choose_layout && !tally[MATRIX_TRANSPOSED] &&
                             tally[MATRIX_SQUARE_TRANSPOSED] == 1 &&
                             tally[MATRIX_KEPT] + tally[MATRIX_SQUARE_KEPT] > FEW_TABLES;
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        enum matrix_fate fate = telling_fate(weight, ops_choose_layout);
        if (doubts_kept && fate == MATRIX_SQUARE_KEPT)
            doubt(weight, "square and left as it was, while other matrices were transposed");
        else if (doubts_transposed && fate == MATRIX_SQUARE_TRANSPOSED)
            doubt(weight, "square and transposed, while every other matrix was left as it was");
    }
}

struct crossing {
    bool is_telling;
    bool is_square;
    bool is_crossed; /* the kernel's two axes of channels have changed places */
};

static struct crossing crossing_of(const struct weight *kernel, bool ops_choose_layout)
{
    struct shape shape = kernel->tensor->shape;
    const int *axes = kernel->finding.axes;
    if (shape.rank < 4 || !axes || kernel->hints.use.evidence == EVIDENCE_GRAPH ||
        kernel->hints.job != JOB_KERNEL ||
        kernel->finding.how & (HOW_RESHAPED | HOW_SPLIT | HOW_JOINED))
        return (struct crossing){0};
    /* TFLite lays a transposed convolution out unlike the others. */
    if (ops_choose_layout && kernel->hints.use.op != LAYER_CONV)
        return (struct crossing){0};
    int first = kernel->hints.has_outputs_first ? 0 : shape.rank - 2;
    while (*axes != first && *axes != first + 1)
        axes++;
    return (struct crossing){.is_telling = MIN(shape.dims[first], shape.dims[first + 1]) > 1,
                             .is_square = shape.dims[first] == shape.dims[first + 1],
                             .is_crossed = *axes != first};
}

static void doubt_convolutions(struct model_side *a, const struct model_side *b)
{
    size_t tally[2] = {0}; /* kernels whose shapes leave no choice: straight, and crossed */
    for (size_t i = 0; i < a->count; i++) {
        struct crossing order = crossing_of(&a->weights[i], b->hints.ops_choose_layout);
        tally[order.is_crossed] += order.is_telling && !order.is_square;
    }
    for (size_t i = 0; i < a->count; i++) {
        struct crossing order = crossing_of(&a->weights[i], b->hints.ops_choose_layout);
        if (order.is_telling && !tally[order.is_crossed] && tally[!order.is_crossed])
            doubt(&a->weights[i],
                  "inputs and outputs are swapped, unlike in the other convolutions");
    }
}

void doubt_squares(struct model_side *a, struct model_side *b)
{
    doubt_matrices(a, b);
    doubt_convolutions(a, b);
}
