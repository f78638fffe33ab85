#include "analysis/match/fold/constants.h"

#define MOST_INPUT_RESCALINGS (MOST_CONSTANTS - 2) /* leaves room for the two of pixels */
#define MOST_HEAD_WIDTHS 5
#define NARROWEST_HEAD 16

static void add_constant(struct constants *constants, double factor, double offset)
{
    constants->items[constants->count++] = (struct rescaling){.factor = factor, .offset = offset};
}

/* A factor that no config spells out is believed only in a converter's work, and only in B. */
static bool believes_usual_factors(const struct folding *folding)
{
    return folding->to->is_b && folding->to->hints.may_merge_constants;
}

struct constants constants_before(const struct folding *folding, const struct weight *kernel)
{
    const struct model_hints *hints = &folding->from->hints;
    struct constants constants = {0};
    for (size_t i = 0; i < hints->input_rescaling_count; i++) {
        const struct rescaling *rescaling = &hints->input_rescalings[i];
        if (constants.count < MOST_INPUT_RESCALINGS &&
            layer_may_feed(hints->wiring, rescaling->layer, kernel->hints.site.layer))
            add_constant(&constants, rescaling->factor, rescaling->offset);
    }
    if (kernel->hints.may_take_pixels && believes_usual_factors(folding)) {
        add_constant(&constants, 1 / 255.0, 0);
        add_constant(&constants, 1 / 127.5, -1);
    }
    return constants;
}

/* An attention divides its queries by the root of the width of a head. */
static void add_query_scales(struct constants *constants, struct shape kernel, uint64_t outputs)
{
    if (kernel.rank == 3) {
        add_constant(constants, 1 / sqrt((double)kernel.dims[2]), 0);
        return;
    }
    uint64_t width = NARROWEST_HEAD;
    for (int i = 0; i < MOST_HEAD_WIDTHS && outputs % width == 0; i++) {
        add_constant(constants, 1 / sqrt((double)width), 0);
        width *= 2;
    }
}

struct constants constants_after(const struct folding *folding, const struct weight *kernel,
                                 uint64_t outputs)
{
    const struct model_hints *hints = &folding->from->hints;
    const struct rescaling *last = &hints->output_rescaling;
    struct constants constants = {0};
    if (kernel->hints.site.projection == PROJECTION_QUERY && believes_usual_factors(folding))
        add_query_scales(&constants, kernel->tensor->shape, outputs);
    if (hints->rescales_output &&
        layer_may_feed(hints->wiring, kernel->hints.site.layer, last->layer))
        add_constant(&constants, last->factor, last->offset);
    /* In Keras 2, a hard sigmoid begins with 0.2 * x + 0.5. */
    if (kernel->hints.feeds_hard_sigmoid)
        add_constant(&constants, 0.2, 0.5);
    return constants;
}
