/* Follows the result of a convolution through a graph, to know where its channels lie. */
#include "model/wiring/draft.h"

/* Only the two transpositions that move the channels to the other end leave their order known. */
static enum channel_order order_after(uint32_t order, struct integers axes)
{
    int rank = axes.count;
    bool moves_to_end = order == CHANNELS_FIRST && rank > 2;
    bool moves_to_start = order == CHANNELS_LAST && rank > 2;
    for (int i = 1; i < rank; i++) {
        moves_to_end &= axes.items[i] == (i == rank - 1 ? 1 : i + 1);
        moves_to_start &= axes.items[i] == (i == 1 ? rank - 1 : i - 1);
    }
    return moves_to_end ? CHANNELS_LAST : moves_to_start ? CHANNELS_FIRST : CHANNELS_UNKNOWN;
}

static uint32_t arrangement_after(uint32_t arrangement, struct integers axes)
{
    enum channel_order order = order_after(arrangement, axes);
    for (size_t i = 0; i < axes.count; i++)
        arrangement = arrangement * 31 + (uint32_t)axes.items[i];
    return order ? order : arrangement | UNNAMED_ARRANGEMENT;
}

/* Of the ops that go element by element, those without a layer include some reductions. */
static bool may_reshape(const struct flow_step *step)
{
    return (step->action >= ACTION_RESHAPE && step->action <= ACTION_SQUEEZE) ||
           step->action == ACTION_PICK || step->action == ACTION_SUM ||
           (step->action == ACTION_ARITHMETIC && !step->layer);
}

struct feature_maps maps_after_step(struct flow *flow, uint32_t number,
                                    const struct operation *operation, struct feature_maps maps)
{
    enum action action = flow->steps[number].action;
    const struct flow_layer *layer = flow_layer_at(flow, flow->steps[number].layer);
    if (action == ACTION_LAYER && op_is_convolution(layer->op)) {
        enum channel_order usual = channel_order_of(layer->convention->framework);
        return feature_maps_of(layer->outputs,
                               operation->has_channels_first ? CHANNELS_FIRST : usual);
    }
    if (action == ACTION_PRODUCT || action == ACTION_MEAN || op_has_kernel(operation->op))
        return (struct feature_maps){0};
    if (action == ACTION_TRANSPOSE) {
        struct integers axes = numbers_of(flow, number, operation);
        maps.order = order_after(maps.order, axes);
        maps.arrangement = arrangement_after(maps.arrangement, axes);
        maps.were_moved = true;
    } else if (action == ACTION_JOIN || action == ACTION_OTHER) {
        lose_order(&maps);
        maps.has_more |= action == ACTION_JOIN && maps.channels;
    }
    maps.may_be_reshaped |= may_reshape(&flow->steps[number]);
    return maps;
}

struct feature_maps maps_after_meeting(struct feature_maps first, struct feature_maps other)
{
    uint64_t reshaped =
        MAX(first.may_be_reshaped ? first.channels : 0, other.may_be_reshaped ? other.channels : 0);
    uint64_t mixed = MAX(first.mixed_channels, other.mixed_channels);
    if (first.channels != other.channels || first.order != other.order)
        mixed = MAX(mixed, reshaped);
    struct feature_maps maps = first.channels >= other.channels ? first : other;
    if (!mixed)
        return maps;
    maps.mixed_channels = mixed;
    lose_order(&maps);
    return maps;
}

enum along along_of(struct feature_maps maps, uint64_t length, bool is_on_last_axis)
{
    if (!maps.order || maps.may_be_reshaped || length < 2 || maps.channels != length)
        return ALONG_UNKNOWN;
    return is_on_last_axis == (maps.order == CHANNELS_LAST) ? ALONG_CHANNELS : ALONG_SPACE;
}
