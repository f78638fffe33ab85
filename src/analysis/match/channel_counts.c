/* The numbers of channels for which the search tries the order after a Flatten. */
#include "analysis/match/placement/positions.h"
#include "analysis/match/side.h"
#include "base/sizes.h"
#include "model/joined_channels.h"

#define FEWEST_FLATTENED_CHANNELS 4 /* fewer are more likely the width of a window */

static void add_channels_of_kernels(struct buffer *counts, const struct model_side *side)
{
    for (size_t i = 0; i < side->count; i++) {
        const struct weight *weight = &side->weights[i];
        if (weight->rank < 2 || weight->tensor->shape.rank < 3)
            continue;
        uint64_t channels = MAX(weight->dims[0], weight->dims[weight->rank - 1]);
        if (channels >= FEWEST_FLATTENED_CHANNELS)
            BUFFER_PUSH(counts, channels);
    }
}

static void add_channels_of_maps(struct buffer *counts, const struct wiring *wiring)
{
    for (size_t i = 0; i < wiring->layer_count; i++) {
        struct feature_maps maps = wiring->layers[i].input;
        if (maps.channels > 1 && maps.may_be_reshaped)
            BUFFER_PUSH(counts, maps.channels);
    }
}

static bool is_wired(const struct wiring *wiring)
{
    for (size_t i = 0; i < wiring->layer_count; i++)
        if (wiring->layers[i].node)
            return true;
    return false;
}

/* A graph shows a concatenation but not its size. Bare weights show neither, so there any kernel
 * may follow one, unless some layer gives as many numbers as it takes. */
static void add_joined_channels(struct buffer *counts, const struct model_side *side)
{
    AUTO(buffer_free) struct buffer outputs = {0};
    struct joined_channels by_shapes = {0};
    for (size_t i = 0; i < side->count; i++) {
        struct position extent = extent_of_kernel(&side->weights[i]);
        BUFFER_PUSH(&outputs, extent.out);
        if (extent.out && may_convolve(&side->weights[i]))
            join_convolution(&by_shapes, extent.in, extent.out);
    }
    sort_distinct(&outputs);
    counts->failed |= outputs.failed;
    for (size_t i = 0; i < side->count; i++) {
        const struct weight *weight = &side->weights[i];
        const struct wired_layer *layer = &side->hints.wiring->layers[weight->hints.site.layer];
        uint64_t features = extent_of_kernel(weight).in;
        bool may_follow = layer->node ? layer->input.has_more : !has_size(&outputs, features);
        if (!may_follow || may_convolve(weight))
            continue;
        struct joined_channels by_graph = {layer->input.channels, MOST_JOINED_CHANNELS};
        struct joined_channels joined = layer->node ? by_graph : by_shapes;
        for (uint64_t count = 0; (count = next_joined_count(joined, features, count));)
            BUFFER_PUSH(counts, count);
    }
}

void note_channel_counts(struct model_side *a, struct model_side *b)
{
    struct buffer counts = {0};
    add_channels_of_kernels(&counts, a);
    add_channels_of_maps(&counts, a->hints.wiring);
    add_channels_of_maps(&counts, b->hints.wiring);
    if (is_wired(a->hints.wiring) || !is_wired(b->hints.wiring))
        add_joined_channels(&counts, a);
    if (is_wired(b->hints.wiring) || !is_wired(a->hints.wiring))
        add_joined_channels(&counts, b);
    size_t count = sort_distinct(&counts);
    a->index.flattened.counts = workspace_adopt(a->work, &counts);
    if (a->index.flattened.counts)
        a->index.flattened.count = count;
    b->index.flattened = a->index.flattened;
}
