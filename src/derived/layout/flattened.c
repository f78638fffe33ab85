/* Keras flattens the result of a convolution position by position, and PyTorch channel by channel.
 * Whatever has a number for each of those features has to follow. */
#include "derived/layout/module.h"

#include "base/escape.h"
#include "base/sizes.h"

#include <inttypes.h>

static uint64_t size_along(const struct old_weight *weight, enum axis meaning)
{
    uint64_t size = 1;
    for (int axis = 0; axis < MIN(weight->use.axes.count, weight->tensor->shape.rank); axis++)
        if (weight->use.axes.of[axis] == meaning)
            size *= (uint64_t)weight->tensor->shape.dims[axis];
    return size;
}

static uint64_t outputs_of(const struct old_weight *weight)
{
    if (weight->use.kind == USE_RECURRENT_KERNEL)
        return size_along(weight, AXIS_IN);
    if (has_axis(weight->use.axes, AXIS_MULTIPLIER))
        return size_along(weight, AXIS_IN) * size_along(weight, AXIS_MULTIPLIER);
    return size_along(weight, AXIS_OUT);
}

/* How many of the sorted sizes are that one, up to 2. */
static size_t count_of_size(const struct buffer *sizes, uint64_t size)
{
    const uint64_t *all = BUFFER_ITEMS(sizes, uint64_t);
    size_t count = BUFFER_COUNT(sizes, uint64_t);
    const uint64_t *found = count ? bsearch(&size, all, count, sizeof size, order_of_sizes) : NULL;
    if (!found)
        return 0;
    return (found > all && found[-1] == size) || (found + 1 < all + count && found[1] == size) ? 2
                                                                                               : 1;
}

void survey_weights(struct survey *survey, const struct old_weight *weights, size_t count,
                    const struct wiring *wiring)
{
    for (const struct old_weight *weight = weights; weight < weights + count; weight++) {
        uint64_t outputs = outputs_of(weight);
        if (!kind_is_matrix(weight->use.kind))
            continue;
        BUFFER_PUSH(&survey->outputs, outputs);
        if (!op_is_convolution(weight->use.op))
            continue;
        BUFFER_PUSH(&survey->channels, outputs);
        join_convolution(&survey->joined, size_along(weight, AXIS_IN), outputs);
        survey->has_unwired_convolutions |= !wiring->layers[weight->site.layer].node;
        int rank = weight->tensor->shape.rank - 2;
        survey->spatial_rank = !survey->spatial_rank || survey->spatial_rank == rank ? rank : -1;
    }
    sort_items(survey->outputs.data, BUFFER_COUNT(&survey->outputs, uint64_t), sizeof(uint64_t),
               order_of_sizes);
    sort_distinct(&survey->channels);
    for (const struct old_weight *weight = weights; weight < weights + count; weight++)
        if (weight->use.kind == USE_KERNEL && !op_is_convolution(weight->use.op))
            survey->has_pooled_channels |= has_size(&survey->channels, size_along(weight, AXIS_IN));
}

/* Whether some other layer has so many outputs. */
static bool has_giver(const struct porting *porting, uint64_t features)
{
    const struct old_layer *layer = porting->layer;
    size_t own = 0;
    for (size_t i = 0; i < layer->count; i++)
        own |= kind_is_matrix(layer->weights[i].use.kind) &&
               outputs_of(&layer->weights[i]) == features;
    return count_of_size(&porting->survey.outputs, features) > own;
}

/* By shapes alone: convolutions give a part of so many features, and no other layer is likely to
 * give them all. */
static bool may_be_flattened(const struct porting *porting, uint64_t features)
{
    const struct survey *survey = &porting->survey;
    if (has_giver(porting, features) &&
        (survey->has_pooled_channels || !op_has_kernel(porting->layer->weights->use.op)))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&survey->channels, uint64_t); i++) {
        uint64_t channels = BUFFER_ITEMS(&survey->channels, uint64_t)[i];
        if (channels > 1 && channels < features && features % channels == 0)
            return true;
    }
    return next_joined_count(survey->joined, features, 0);
}

static bool is_order_in_doubt(const struct porting *porting, uint64_t features)
{
    struct feature_maps maps = porting->layer->wired.input;
    if (maps.mixed_channels)
        return maps.mixed_channels > 1 && features > maps.mixed_channels;
    if (maps.channels)
        return !maps.order && (maps.channels > 1 || maps.has_more) && features > maps.channels;
    /* A loop or a branch of a graph may hide the maps, and then no layer gives so many features. */
    bool is_unexplained =
        !porting->layer->blueprint.class_name.size && !has_giver(porting, features);
    return (maps.order || porting->survey.has_unwired_convolutions || is_unexplained) &&
           may_be_flattened(porting, features);
}

void keep_flattened_order(struct porting *porting)
{
    mention(&porting->unordered, porting->layer->name);
    remark(porting, "x must be flattened as in the original, which is seldom channels first");
}

bool find_flattened_channels(struct porting *porting, int64_t features, int64_t *channels)
{
    const struct old_layer *layer = porting->layer;
    struct feature_maps maps = layer->wired.input;
    *channels = 0;
    if (!layer->wired.node && may_be_flattened(porting, (uint64_t)features))
        return fail(porting->error, ERROR_AMBIGUOUS,
                    "%s does not record whether %s follows a Flatten, which decides the order of "
                    "its rows; give the whole model, with its config or its graph",
                    porting->draft.source->location.path, show(layer->name).text);
    if (is_order_in_doubt(porting, (uint64_t)features)) {
        keep_flattened_order(porting);
    } else if (maps.order == CHANNELS_LAST && maps_are_flattened_to(maps, (uint64_t)features) &&
               (uint64_t)features % maps.channels == 0) {
        *channels = (int64_t)maps.channels;
        remark(porting,
               "x is %" PRId64 " channels of %" PRId64 " positions, flattened channels first",
               *channels, features / *channels);
    }
    return true;
}

struct cutting with_channels_first(struct cutting cutting, int64_t channels)
{
    if (!channels)
        return cutting;
    struct slice_axis features = cutting.axes[cutting.rank - 1];
    cutting.axes[cutting.rank - 1].length = channels;
    cutting.axes[cutting.rank++] = (struct slice_axis){.length = features.length / channels,
                                                       .stride = features.stride * channels};
    return cutting;
}
