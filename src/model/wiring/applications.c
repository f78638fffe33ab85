/* How an op on data applies each tensor that reaches it with its values unchanged. */
#include "model/wiring/draft.h"

#define MOST_FOLLOWED 16

/* NULL if the value has been computed. */
static const struct tensor *tensor_behind(const struct flow *flow, uint32_t fixed)
{
    for (int i = 0; i < MOST_FOLLOWED && action_hands_on(flow->steps[fixed].action); i++)
        fixed = flow_input(flow, fixed, flow->steps[fixed].data);
    return flow->steps[fixed].tensor;
}

/* In "w - x" the tensor still adds, and in "w / x" it multiplies. */
static enum effect effect_of(enum action action, bool follows_data)
{
    switch (action) {
    case ACTION_ADD:
        return EFFECT_ADDS;
    case ACTION_SUBTRACT:
        return follows_data ? EFFECT_SUBTRACTS : EFFECT_ADDS;
    case ACTION_MULTIPLY:
        return EFFECT_MULTIPLIES;
    case ACTION_DIVIDE:
        return follows_data ? EFFECT_DIVIDES : EFFECT_MULTIPLIES;
    case ACTION_JOIN:
        return follows_data ? EFFECT_APPENDS : EFFECT_PREPENDS;
    default:
        return EFFECT_UNKNOWN;
    }
}

static enum along along_by_shape(struct shape shape, struct feature_maps maps)
{
    uint64_t length;
    if (!axes_of_vector(LAYER_OTHER, shape).count || !shape_elements(shape, &length))
        return ALONG_UNKNOWN;
    return along_of(maps, length, shape.dims[shape.rank - 1] != 1);
}

static struct application application_in_layer(const struct operation *operation, size_t input)
{
    bool is_vector = input < MOST_WEIGHT_INPUTS && kind_is_vector(operation->kinds[input]);
    struct application application = {0};
    if (is_vector && (op_is_convolution(operation->op) || operation->op == LAYER_BATCH_NORM))
        application.along = ALONG_CHANNELS;
    if (operation->op == LAYER_GRU && operation->framework == FRAMEWORK_ONNX)
        application.reset_place = operation->resets_after ? RESET_AFTER : RESET_BEFORE;
    if (operation->has_factors) {
        application.factor = is_vector ? operation->bias_factor : operation->product_factor;
        application.has_factor = application.factor != 1;
    }
    return application;
}

void note_applications(struct wiring *wiring, const struct flow *flow, uint32_t number,
                       const struct operation *operation, struct feature_maps maps)
{
    enum action action = flow->steps[number].action;
    bool follows_data = false;
    for (size_t i = 0; i < flow->trace->steps[number].input_count; i++) {
        uint32_t input = flow_input(flow, number, i);
        const struct tensor *tensor = is_weighty(flow, input) ? tensor_behind(flow, input) : NULL;
        follows_data |= takes_data(flow, number, i);
        if (!tensor)
            continue;
        struct application *known =
            &wiring->sites[original_number(wiring->uses, tensor)].application;
        if (known->effect)
            continue;
        if (action == ACTION_LAYER || action == ACTION_PRODUCT)
            *known = application_in_layer(operation, i);
        else if (action >= ACTION_JOIN)
            *known = (struct application){.effect = effect_of(action, follows_data),
                                          .along = along_by_shape(flow->steps[input].shape, maps)};
        known->is_direct = true;
    }
}
