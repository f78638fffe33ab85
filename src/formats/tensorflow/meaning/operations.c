#include "formats/tensorflow/meaning/operations.h"

#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/nodes.h"
#include "formats/tensorflow/meaning/literal.h"

#define USUAL_EPSILON 1e-4F

#define LAYER(op, ...) A_LAYER(op, FRAMEWORK_KERAS, __VA_ARGS__)

/* clang-format off */
const struct op_rule tf_op_rules[] = {
    {"Conv Conv2D Conv3D QuantizedConv2D _FusedConv2D _FusedConv3D", {LAYER(LAYER_CONV, [1] = USE_KERNEL)}},
    {"DepthwiseConv2dNative FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative",
        {LAYER(LAYER_DEPTHWISE_CONV, [1] = USE_KERNEL)}},
    {"Conv2DBackpropInput Conv3DBackpropInputV2", {LAYER(LAYER_CONV_TRANSPOSE, [1] = USE_KERNEL), .data = 2}},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx",
        {LAYER(LAYER_BATCH_NORM, [1] = USE_SCALE, USE_SHIFT, USE_MEAN, USE_VARIANCE)}},
    {"BatchNormWithGlobalNormalization",
        {LAYER(LAYER_BATCH_NORM, [1] = USE_MEAN, USE_VARIANCE, USE_SHIFT, USE_SCALE)}},
    {"LSTMBlockCell", {A_LAYER(LAYER_LSTM, FRAMEWORK_UNKNOWN, [3] = USE_KERNEL, [7] = USE_BIAS),
        .kernel_axes = AXES(AXIS_IN, AXIS_GATES)}},
    {"BlockLSTM BlockLSTMV2", {A_LAYER(LAYER_LSTM, FRAMEWORK_UNKNOWN, [4] = USE_KERNEL, [8] = USE_BIAS),
        .data = 1, .kernel_axes = AXES(AXIS_IN, AXIS_GATES)}},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum MatMul QuantizedMatMul SparseMatMul _FusedMatMul",
        {A_PRODUCT(0, 1)}},
    {"Gather GatherV2 ResourceGather", {ACTION_LOOKUP, .second = 1}},
    {"Rank Shape ShapeN Size TensorArraySizeV3 TensorListLength VariableShape OnesLike ZerosLike", {ACTION_MEASURE}},

    {"Cast CheckNumerics Dequantize Enter EnsureShape Exit FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars "
     "FakeQuantWithMinMaxVarsPerChannel NextIteration PreventGradient QuantizeAndDequantizeV2 "
     "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 ReadVariableOp RefEnter RefSwitch Snapshot StopGradient "
     "Switch", {ACTION_KEEP}},
    {"QuantizeV2 Requantize", {ACTION_KEEP, .gives_scales = true}},
    {"Reshape", {ACTION_RESHAPE}},
    {"ExpandDims", {ACTION_EXPAND}},
    {"Squeeze", {ACTION_SQUEEZE}},
    {"Transpose", {ACTION_TRANSPOSE}},
    {"Slice SplitV StridedSlice", {ACTION_SLICE}},
    {"Split", {ACTION_SLICE, .data = 1}},
    {"Unpack", {ACTION_PICK}},
    {"BatchToSpaceND BroadcastTo MirrorPad Pad PadV2 SpaceToBatchND Tile "
     "TensorListFromTensor TensorListGetItem TensorListStack", {ACTION_MOVE}},
    {"ReverseSequence ReverseV2", {ACTION_MOVE, .reverses = true}},
    {"TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3", {ACTION_MOVE, .data = 2}},

    {"AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2 ResizeBicubic ResizeBilinear ResizeNearestNeighbor", {ACTION_POOL}},
    {"Mean", {ACTION_MEAN}},
    {"Sum", {ACTION_SUM}},
    {"Elu LeakyRelu LogSoftmax Relu Relu6 Selu Softplus Softsign", {ACTION_ACTIVATION}},
    {"Sigmoid", {ACTION_SIGMOID}},
    {"Tanh", {ACTION_TANH}},
    {"Softmax", {ACTION_SOFTMAX}},
    {"Erf Erfc", {ACTION_ERF}},
    {"Rsqrt Sqrt", {ACTION_ROOT}},
    {"Inv Reciprocal", {ACTION_RECIPROCAL}},
    {"Neg", {ACTION_NEGATE}},

    {"Concat ConcatV2 Pack", {ACTION_JOIN}},
    {"Merge RefMerge TensorArrayWriteV3 TensorListSetItem", {ACTION_STORE}},
    {"Add AddN AddV2 BiasAdd BiasAddV1", {ACTION_ADD}},
    {"Sub", {ACTION_SUBTRACT}},
    {"Mul", {ACTION_MULTIPLY}},
    {"Div DivNoNan RealDiv", {ACTION_DIVIDE}},
    {"Maximum", {ACTION_MAXIMUM}},
    {"Abs All Any ClipByValue Equal Exp Floor Greater GreaterEqual Less LessEqual Log LogicalAnd LogicalNot "
     "LogicalOr LoopCond Max Minimum NotEqual Pow Prelu Select SelectV2 Square SquaredDifference", {ACTION_ARITHMETIC}},
    {0},
};
/* clang-format on */

static uint64_t number_at(const struct graph_node *node, const char *name, uint32_t kind,
                          struct reader *reader)
{
    return wire_find_varint(node_attribute(node, name, reader), kind);
}

static struct attribute_list list_at(const struct graph_node *node, const char *name,
                                     struct reader *reader)
{
    return (struct attribute_list){.rest =
                                       wire_find(node_attribute(node, name, reader), ATTR_LIST)};
}

/* Grappler and TensorFlow.js fuse what follows a convolution or a product into it. */
static void read_fused_ops(const struct graph_node *node, struct operation *operation,
                           struct reader *reader)
{
    static const char *const activations[] = {"Elu",   "LeakyRelu", "Prelu", "Relu",
                                              "Relu6", "Sigmoid",   "Tanh"};
    struct attribute_list fused = list_at(node, "fused_ops", reader);
    for (struct field item; attribute_list_next(&fused, &item);) {
        struct span op = wire_name(item.body);
        if (span_is(op, "BiasAdd"))
            operation->kinds[2] = USE_BIAS;
        for (size_t i = 0; i < COUNT_OF(activations); i++)
            if (span_is(op, activations[i]))
                operation->activation = activations[i];
    }
}

static void read_product(const struct graph_node *node, struct operation *product,
                         struct reader *reader)
{
    bool is_batched = span_starts_with(node->op->name, "Batch");
    if (span_is(node->op->name, "Einsum"))
        operation_set_equation(
            product, wire_name(wire_find(node_attribute(node, "equation", reader), ATTR_STRING)));
    else
        operation_transpose(
            product, number_at(node, is_batched ? "adj_x" : "transpose_a", ATTR_BOOL, reader),
            number_at(node, is_batched ? "adj_y" : "transpose_b", ATTR_BOOL, reader));
}

static void read_slice(const struct graph_node *node, struct operation *slice,
                       struct reader *reader)
{
    slice->part_count = (int64_t)number_at(node, "num_split", ATTR_INTEGER, reader);
    if (number_at(node, "shrink_axis_mask", ATTR_INTEGER, reader) ||
        number_at(node, "new_axis_mask", ATTR_INTEGER, reader))
        slice->action = ACTION_PICK;
}

/* The attribute has numbers for the batch and the channels too. False if it is out of range. */
static bool read_steps(const struct graph_node *node, const char *name, bool has_channels_first,
                       uint16_t steps[MOST_SPATIAL_AXES], struct reader *reader)
{
    struct integers all = {.is_known = true};
    struct attribute_list list = list_at(node, name, reader);
    for (struct field item; attribute_list_next(&list, &item);)
        integers_add(&all, (int64_t)item.value);
    int count = MAX(all.count - 2, 0);
    if (count > MOST_SPATIAL_AXES)
        return false;
    for (int i = 0; i < count; i++) {
        int64_t step = all.items[i + 1 + has_channels_first];
        if (step < 1 || step > UINT16_MAX)
            return false;
        steps[MOST_SPATIAL_AXES - count + i] = (uint16_t)step;
    }
    return true;
}

/* The size of a transposed one's result is an operand, and decides its padding. */
static void read_convolution(const struct graph_node *node, struct operation *operation,
                             struct reader *reader)
{
    struct wire format = wire_find(node_attribute(node, "data_format", reader), ATTR_STRING);
    bool is_first = span_starts_with(wire_name(format), "NC");
    operation->has_channels_first = is_first;
    struct sliding sliding = {.strides = {1, 1, 1}, .dilations = {1, 1, 1}};
    struct span padding =
        wire_name(wire_find(node_attribute(node, "padding", reader), ATTR_STRING));
    if (span_is(padding, "SAME") || span_is(padding, "VALID"))
        sliding.padding = span_is(padding, "SAME") ? PADDING_SAME : PADDING_VALID;
    if (operation->op != LAYER_CONV_TRANSPOSE &&
        read_steps(node, "strides", is_first, sliding.strides, reader) &&
        read_steps(node, "dilations", is_first, sliding.dilations, reader))
        operation->sliding = sliding;
}

void tf_translate(struct node_reader *nodes, const struct vertex *vertex,
                  struct operation *operation)
{
    struct reader *reader = &nodes->reader;
    const struct graph_node *node = vertex->node;
    if (span_contains(node->op->name, "Fused"))
        read_fused_ops(node, operation, reader);
    if (operation->action == ACTION_PRODUCT) {
        read_product(node, operation, reader);
    } else if (operation->action == ACTION_SLICE) {
        read_slice(node, operation, reader);
    } else if (operation->action == ACTION_SQUEEZE) {
        struct attribute_list axes = list_at(node, "squeeze_dims", reader);
        operation->numbers.is_known = true;
        for (struct field item; attribute_list_next(&axes, &item);)
            integers_add(&operation->numbers, (int64_t)item.value);
    } else if (operation->op == LAYER_BATCH_NORM && span_contains(node->op->name, "Fused")) {
        struct wire flag = node_attribute(node, "is_training", reader);
        operation->uses_own_statistics = !wire_size(flag) || wire_find_varint(flag, ATTR_BOOL);
        operation->epsilon =
            wire_find_float(node_attribute(node, "epsilon", reader), ATTR_FLOAT, USUAL_EPSILON);
    } else if (op_is_convolution(operation->op)) {
        read_convolution(node, operation, reader);
    } else if (operation->action == ACTION_LOOKUP && !span_is(node->op->name, "GatherV2")) {
        integers_add(&operation->numbers, 0);
    }
}
