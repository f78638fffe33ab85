#include "formats/keras/uses.h"

#include "formats/keras/shapes/rules.h"
#include "model/words.h"

static const struct {
    enum layer_op op;
    const char *classes; /* with spaces between */
} ops[] = {
    {LAYER_DENSE, "Dense EinsumDense"},
    {LAYER_CONV, "Conv1D Conv2D Conv3D Convolution1D Convolution2D Convolution3D SeparableConv1D "
                 "SeparableConv2D"},
    {LAYER_DEPTHWISE_CONV, "DepthwiseConv1D DepthwiseConv2D"},
    {LAYER_CONV_TRANSPOSE, "Conv1DTranspose Conv2DTranspose Conv3DTranspose"},
    {LAYER_EMBEDDING, "Embedding ReversibleEmbedding"},
    {LAYER_BATCH_NORM, "BatchNormalization BatchNormalizationV1 SyncBatchNormalization"},
    {LAYER_NORM, "GroupNormalization LayerNormalization RMSNormalization"},
    {LAYER_LSTM, "CuDNNLSTM LSTM LSTMCell"},
    {LAYER_GRU, "CuDNNGRU GRU GRUCell"},
    {LAYER_RNN, "SimpleRNN SimpleRNNCell"},
    {LAYER_ATTENTION, "GroupQueryAttention GroupedQueryAttention MultiHeadAttention"},
    {LAYER_OTHER, "AdditiveAttention Attention ConvLSTM1D ConvLSTM2D ConvLSTM3D LocallyConnected1D "
                  "LocallyConnected2D Normalization PReLU"},
};

enum layer_op op_of_class(const struct keras_layer *layer)
{
    for (size_t i = 0; layer->is_built_in && i < COUNT_OF(ops); i++)
        if (span_has_part(span_of(ops[i].classes), ' ', layer->class_name))
            return ops[i].op;
    return LAYER_UNKNOWN;
}

const struct keras_layer *unwrapped(const struct keras_layer *layer)
{
    while (
        layer->is_built_in && layer->wrapped && !op_of_class(layer) &&
        (!layer->backward || span_equal(layer->backward->class_name, layer->wrapped->class_name)))
        layer = layer->wrapped;
    return layer;
}

/* Keras 1 has W, U and b, and in a recurrent layer one of each for every gate: "W_i". */
static enum use_kind kind_in_keras1(struct span part)
{
    struct span letter = span_before(part, '_');
    if (span_is(letter, "W") || span_is(letter, "U"))
        return span_is(letter, "W") ? USE_KERNEL : USE_RECURRENT_KERNEL;
    return span_is(letter, "b") ? USE_BIAS : USE_UNKNOWN;
}

static struct axes axes_of(const struct keras_layer *layer, const struct layer_weight *weight)
{
    struct shape shape = weight->tensor->shape;
    struct span equation = json_text(layer->settings, "equation");
    if (equation.size && weight->kind == USE_KERNEL)
        return axes_fit(axes_of_equation(equation, 1), shape.rank);
    /* cuDNN has a layout of its own, and a kernel of four bits has two numbers in each byte. */
    if (span_starts_with(layer->class_name, "CuDNN") ||
        tensor_dtype(weight->tensor)->kind != KIND_FLOAT)
        return (struct axes){0};
    if (weight->op == LAYER_ATTENTION && span_contains(weight->name, "output"))
        return weight->kind == USE_KERNEL
                   ? axes_fit((struct axes)AXES(AXIS_HEADS, AXIS_IN, AXIS_OUT), shape.rank)
                   : axes_of_vector(weight->op, shape);
    return axes_by_convention(convention_of(FRAMEWORK_KERAS, weight->op), weight->kind, shape);
}

void tell_use(const struct keras_layer *layer, struct layer_weight *weight)
{
    struct span part = last_part(weight->name);
    layer = unwrapped(layer);
    weight->op = op_of_class(layer);
    if (!weight->op)
        return;
    if (word_is(part, WORD_DEPTHWISE_KERNEL))
        weight->op = LAYER_DEPTHWISE_CONV;
    weight->kind = kind_of_word(part);
    if (weight->kind) {
        weight->axes = axes_of(layer, weight);
        return;
    }
    weight->kind = kind_in_keras1(part);
    if (weight->op == LAYER_EMBEDDING && weight->kind == USE_KERNEL)
        weight->kind = USE_TABLE;
    /* Its convolutions are laid out as the backend has them. */
    if (weight->kind)
        weight->axes = axes_by_convention(convention_of(FRAMEWORK_KERAS, LAYER_DENSE), weight->kind,
                                          weight->tensor->shape);
}

static bool is_class(const struct keras_layer *layer, const char *const *classes)
{
    return layer->is_built_in && span_among(layer->class_name, classes);
}

struct span function_name(json_t *function)
{
    struct span name = json_text(function, "config");
    if (!name.size)
        name = json_text(function, "class_name");
    return name.size ? name : span_of_json(function);
}

static struct span activation_of(const struct keras_layer *layer)
{
    const struct keras_layer *inner = unwrapped(layer);
    struct span name = function_name(json_object_get(inner->settings, "activation"));
    if (is_class(layer, WORDS("ELU", "LeakyReLU", "PReLU", "ReLU", "Softmax")))
        return layer->class_name;
    return span_is(name, "linear") || op_is_recurrent(op_of_class(inner)) ? SPAN("") : name;
}

static bool has_channels_first(const struct keras_layer *layer)
{
    return span_is(json_text(layer->settings, "data_format"), "channels_first") ||
           span_is(json_text(layer->settings, "dim_ordering"), "th");
}

/* Older files do not say whose a class is, so only those that are known by name count. */
static enum layer_handling handling_of(const struct keras_layer *layer)
{
    if (is_class(layer, WORDS("Moveaxis", "Permute", "Swapaxes", "Transpose")))
        return LAYER_PERMUTES;
    if (is_class(layer,
                 WORDS("Cast", "Gelu", "InputLayer", "Relu", "Relu6", "Sigmoid", "Silu", "Tanh")))
        return LAYER_KEEPS_ORDER;
    if (!has_shape_rule(layer) && !op_of_class(layer))
        return LAYER_DOES_ANYTHING;
    if (span_starts_with(layer->class_name, "Global"))
        return LAYER_POOLS_ALL;
    if (span_is(layer->class_name, "Concatenate"))
        return LAYER_JOINS;
    bool moves_channels = span_is(layer->class_name, "Flatten") && has_channels_first(layer);
    return moves_channels ? LAYER_MOVES_CHANNELS : LAYER_KEEPS_ORDER;
}

static bool add_constant(struct layer_constant *constants, size_t *count, json_t *setting,
                         enum use_kind kind, struct arena *arena, struct error *error)
{
    size_t size = json_is_number(setting) ? 1 : json_array_size(setting);
    double *values = ARENA_NEW(arena, double, size, error);
    for (size_t i = 0; values && i < size; i++)
        values[i] =
            json_number_value(json_is_array(setting) ? json_array_get(setting, i) : setting);
    if (values && size)
        constants[(*count)++] = (struct layer_constant){
            .kind = kind, .values = values, .count = size, .is_list = json_is_array(setting)};
    return values;
}

static bool read_constants(const struct keras_layer *layer, struct layer *row, struct arena *arena,
                           struct error *error)
{
    static const struct {
        const char *class_name;
        const char *key;
        enum use_kind kind;
    } settings[] = {
        {"Normalization", "mean", USE_MEAN},
        {"Normalization", "variance", USE_VARIANCE},
        {"Rescaling", "scale", USE_SCALE},
        {"Rescaling", "offset", USE_SHIFT},
    };
    struct layer_constant *constants =
        ARENA_NEW(arena, struct layer_constant, COUNT_OF(settings), error);
    row->constants = constants;
    for (size_t i = 0; constants && i < COUNT_OF(settings); i++)
        if (span_is(layer->class_name, settings[i].class_name) &&
            !add_constant(constants, &row->constant_count,
                          json_object_get(layer->settings, settings[i].key), settings[i].kind,
                          arena, error))
            return false;
    return constants;
}

/* Keras 2 may record a list of them. */
static int axis_of(const struct keras_layer *layer)
{
    json_t *axis = json_object_get(layer->settings, "axis");
    return (int)json_integer_value(json_array_size(axis) == 1 ? json_array_get(axis, 0) : axis);
}

bool tell_behaviour(const struct keras_layer *layer, struct layer *row, struct arena *arena,
                    struct error *error)
{
    bool may_have_constants = is_class(layer, WORDS("Normalization", "Rescaling"));
    row->op = op_of_class(unwrapped(layer));
    row->is_input = span_is(layer->class_name, "InputLayer");
    row->is_formula =
        is_class(layer, WORDS("Divide", "Lambda", "TFOpLambda", "TensorFlowOpLayer", "TrueDivide"));
    row->is_activation =
        is_class(layer, WORDS("Activation", "ELU", "LeakyReLU", "ReLU", "Softmax"));
    row->activation = activation_of(layer);
    row->channel_order = has_channels_first(unwrapped(layer)) ? CHANNELS_FIRST : CHANNELS_LAST;
    row->handling = row->is_formula ? LAYER_DOES_ANYTHING : handling_of(unwrapped(layer));
    row->call_count = json_array_size(json_object_get(layer->entry, "inbound_nodes"));
    row->epsilon = json_number_value(json_object_get(layer->settings, "epsilon"));
    row->axis = axis_of(unwrapped(layer));
    row->reads_backward = json_is_true(json_object_get(layer->settings, "go_backwards"));
    return !may_have_constants || read_constants(layer, row, arena, error);
}
