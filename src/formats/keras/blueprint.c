#include "formats/keras/blueprint.h"

#include "formats/keras/shapes/call.h"
#include "formats/keras/uses.h"

#define LEAST_DEVIATION 1e-7 /* that a Normalization divides by */
#define DEEPEST_ARGUMENT 4

/* `value` has a number for each axis, or one for all. False if any is out of range. */
static bool read_steps(json_t *value, uint16_t steps[MOST_SPATIAL_AXES], json_int_t least)
{
    size_t count = json_is_integer(value) ? MOST_SPATIAL_AXES : item_count(value);
    if (count > MOST_SPATIAL_AXES)
        return false;
    for (size_t i = 0; i < count; i++) {
        json_t *item = item_at(value, i);
        json_int_t number = json_integer_value(item);
        if (!json_is_integer(item) || number < least || number > UINT16_MAX)
            return false;
        steps[MOST_SPATIAL_AXES - count + i] = (uint16_t)number;
    }
    return true;
}

static enum padding padding_named(struct span name)
{
    if (span_is(name, "valid"))
        return PADDING_VALID;
    if (span_is(name, "same"))
        return PADDING_SAME;
    return span_is(name, "causal") ? PADDING_CAUSAL : PADDING_UNKNOWN;
}

static void read_convolution(const struct keras_layer *layer, struct blueprint *blueprint)
{
    json_t *rates = setting(layer, "dilation_rate");
    json_t *output_padding = setting(layer, "output_padding");
    struct sliding sliding = {.padding = padding_named(span_of_json(setting(layer, "padding"))),
                              .strides = {1, 1, 1},
                              .dilations = {1, 1, 1}};
    blueprint->has_output_padding = output_padding;
    if (read_steps(setting(layer, "strides"), sliding.strides, 1) &&
        (!rates || read_steps(rates, sliding.dilations, 1)) &&
        (!output_padding || read_steps(output_padding, blueprint->output_padding, 0)))
        blueprint->sliding = sliding;
}

/* An axis counts from the end if it is negative. */
static void read_axes(const struct keras_layer *layer, int rank, struct blueprint *blueprint)
{
    json_t *axes = setting(layer, "axis");
    size_t count = axes ? item_count(axes) : 0;
    json_int_t before = 0;
    for (size_t i = 0; i < count; i++) {
        json_int_t axis = json_integer_value(item_at(axes, i));
        json_int_t from_end = axis < 0 ? axis : axis - MAX(rank, 0);
        if (i && from_end <= before)
            blueprint->oddity = "its axes are out of order";
        if (rank > 0 || axis < 0)
            blueprint->is_on_inner_axes |= from_end != -(json_int_t)(count - i);
        before = from_end;
    }
}

static void read_channel_axis(const struct keras_layer *layer, int rank,
                              struct blueprint *blueprint)
{
    json_t *axes = setting(layer, "axis");
    json_int_t axis = axes ? json_integer_value(item_at(axes, 0)) : -1;
    if (axes ? item_count(axes) != 1 : span_is(layer->class_name, "Normalization"))
        blueprint->oddity = "it has no one axis of channels";
    else if (axis != -1 && axis != rank - 1 && llabs(axis) < MOST_AXES)
        blueprint->channel_axis = (int)axis;
}

static void read_normalization(const struct keras_layer *layer, int rank,
                               struct blueprint *blueprint)
{
    blueprint->epsilon = json_number_value(setting(layer, "epsilon"));
    blueprint->momentum = json_number_value(setting(layer, "momentum"));
    if (op_of_class(layer) != LAYER_NORM || span_is(layer->class_name, "GroupNormalization"))
        read_channel_axis(layer, rank, blueprint);
    if (span_is(layer->class_name, "Normalization")) {
        blueprint->variety = VARIETY_STANDARDIZATION;
        blueprint->epsilon = LEAST_DEVIATION * LEAST_DEVIATION;
    } else if (span_is(layer->class_name, "GroupNormalization")) {
        blueprint->variety = VARIETY_GROUP_NORM;
    } else if (op_of_class(layer) == LAYER_NORM) {
        bool is_rms = span_is(layer->class_name, "RMSNormalization");
        blueprint->variety = is_rms ? VARIETY_RMS_NORM : VARIETY_LAYER_NORM;
        read_axes(layer, rank, blueprint);
    }
    /* It divides by the deviation, and not by the root mean square, but leaves the mean in. */
    if (json_is_true(setting(layer, "rms_scaling")))
        blueprint->oddity = "it has rms_scaling";
    if (json_is_true(setting(layer, "invert")))
        blueprint->oddity = "it has invert";
}

static bool is_named(json_t *function, const char *name)
{
    return span_is(function_name(function), name);
}

static void read_recurrence(const struct keras_layer *layer, struct blueprint *blueprint)
{
    enum layer_op op = op_of_class(layer);
    json_t *activation = setting(layer, "activation");
    blueprint->has_relu = op == LAYER_RNN && is_named(activation, "relu");
    if (!blueprint->has_relu && !is_named(activation, "tanh"))
        blueprint->oddity = "its activation is not tanh";
    if (op != LAYER_RNN && !is_named(setting(layer, "recurrent_activation"), "sigmoid"))
        blueprint->oddity = "its recurrent_activation is not sigmoid";
    if (op == LAYER_GRU && !json_is_true(setting(layer, "reset_after")))
        blueprint->oddity = "it has no reset_after";
}

static struct blueprint blueprint_of(const struct keras_layer *outermost, int rank)
{
    const struct keras_layer *layer = unwrapped(outermost);
    enum layer_op op = op_of_class(layer);
    struct blueprint blueprint = {.class_name = layer->class_name};
    for (const struct keras_layer *around = outermost;; around = around->wrapped) {
        blueprint.is_for_each_step |= span_is(around->class_name, "TimeDistributed");
        blueprint.reads_backward |= json_is_true(setting(around, "go_backwards"));
        blueprint.is_time_major |= json_is_true(setting(around, "time_major"));
        if (span_is(around->class_name, "Bidirectional")) {
            json_t *mode = setting(around, "merge_mode");
            blueprint.merge_mode = mode ? span_of_json(mode) : SPAN("none");
        }
        if (around == layer)
            break;
    }
    if (span_is(blueprint.merge_mode, "concat"))
        blueprint.merge_mode = SPAN("");
    if (op_is_convolution(op))
        read_convolution(layer, &blueprint);
    else if (op == LAYER_BATCH_NORM || op == LAYER_NORM ||
             (op && span_is(layer->class_name, "Normalization")))
        read_normalization(layer, rank - blueprint.is_for_each_step, &blueprint);
    else if (op_is_recurrent(op))
        read_recurrence(layer, &blueprint);
    else if (op && span_is(layer->class_name, "PReLU"))
        blueprint.variety = VARIETY_PRELU;
    json_int_t groups = json_integer_value(setting(layer, "groups"));
    blueprint.groups = groups >= -1 && groups <= UINT16_MAX ? groups : 0;
    blueprint.masks_zero = json_is_true(setting(layer, "mask_zero"));
    return blueprint;
}

/* Each version of Keras nests the keywords of a call in another way. */
static bool is_called_with(json_t *calls, const char *flag, int depth)
{
    for (size_t i = 0; depth < DEEPEST_ARGUMENT && i < json_array_size(calls); i++)
        if (is_called_with(json_array_get(calls, i), flag, depth + 1))
            return true;
    return json_is_true(json_object_get(calls, flag)) ||
           json_is_true(json_object_get(json_object_get(calls, "kwargs"), flag));
}

struct blueprint keras_blueprint(const struct layers *layers, size_t number)
{
    const struct keras_layer *layer = ((const struct keras_config *)layers->own)->rows[number];
    int rank = layer_output(&layers->items[number]).rank;
    struct blueprint blueprint = blueprint_of(layer, rank);
    blueprint.is_causal =
        is_called_with(json_object_get(layer->entry, "inbound_nodes"), "use_causal_mask", 0);
    if (layer->backward) {
        struct blueprint backward = blueprint_of(layer->backward, rank);
        if (!blueprint.oddity && (backward.oddity || backward.has_relu != blueprint.has_relu))
            blueprint.oddity = "its backward_layer has other settings than the forward one";
    }
    return blueprint;
}
