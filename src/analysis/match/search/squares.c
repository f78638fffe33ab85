/* A weight with as many inputs as outputs fits either way round. The other weights tell which. */
#include "analysis/match/steps.h"

#define FEW_TABLES 2 /* so many matrices may be embeddings, of tokens and of positions */

static void doubt(struct weight *weight, const char *reason)
{
    if (!verdict_passes(weight->finding.verdict))
        return;
    weight->finding.verdict = VERDICT_SUSPECT;
    weight->finding.reason = reason;
}

static enum matrix_fate telling_fate(const struct weight *weight, bool ops_choose_layout)
{
    /* No framework transposes an embedding. */
    if (weight->matrix != MATRIX_TRANSPOSED && weight->matrix != MATRIX_SQUARE_TRANSPOSED &&
        weight->hints.is_embedding)
        return MATRIX_NONE;
    /* Where PyTorch's exporter hands a matrix on under its own name, the op takes it as it is. */
    if (ops_choose_layout && weight->matrix == MATRIX_SQUARE_KEPT && weight->partner_count &&
        weight->hints.has_outputs_first && keeps_its_name(weight->path, weight->partners[0]->path))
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

struct channel_order {
    bool is_telling;
    bool is_square;
    bool is_crossed; /* the kernel's two axes of channels have changed places */
};

static struct channel_order channel_order_of(const struct weight *kernel, bool ops_choose_layout)
{
    struct shape shape = kernel->tensor->shape;
    const int *axes = kernel->finding.axes;
    if (shape.rank < 4 || !axes || kernel->hints.job != JOB_KERNEL ||
        kernel->finding.how & (HOW_RESHAPED | HOW_SPLIT | HOW_JOINED))
        return (struct channel_order){0};
    /* TFLite lays a transposed convolution out unlike the others. */
    if (ops_choose_layout && !kernel->hints.is_ordinary_convolution)
        return (struct channel_order){0};
    int first = kernel->hints.has_outputs_first ? 0 : shape.rank - 2;
    while (*axes != first && *axes != first + 1)
        axes++;
    return (struct channel_order){.is_telling = MIN(shape.dims[first], shape.dims[first + 1]) > 1,
                                  .is_square = shape.dims[first] == shape.dims[first + 1],
                                  .is_crossed = *axes != first};
}

static void doubt_convolutions(struct model_side *a, const struct model_side *b)
{
    size_t tally[2] = {0}; /* kernels whose shapes leave no choice: straight, and crossed */
    for (size_t i = 0; i < a->count; i++) {
        struct channel_order order = channel_order_of(&a->weights[i], b->hints.ops_choose_layout);
        tally[order.is_crossed] += order.is_telling && !order.is_square;
    }
    for (size_t i = 0; i < a->count; i++) {
        struct channel_order order = channel_order_of(&a->weights[i], b->hints.ops_choose_layout);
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
