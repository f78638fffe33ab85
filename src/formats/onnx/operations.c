/* What the ops of ONNX, and of ONNX Runtime, do with weights. */
#include "formats/onnx/parser.h"

#define USUAL_EPSILON 1e-5F

#define LAYER(op, ...) A_LAYER(op, FRAMEWORK_ONNX, __VA_ARGS__)
#define RECURRENT [1] = USE_KERNEL, USE_RECURRENT_KERNEL, USE_BIAS

/* clang-format off */
const struct op_rule onnx_op_rules[] = {
    {"Conv FusedConv", {LAYER(LAYER_CONV, [1] = USE_KERNEL, USE_BIAS)}},
    {"ConvInteger", {LAYER(LAYER_CONV, [1] = USE_KERNEL)}},
    {"QLinearConv", {LAYER(LAYER_CONV, [3] = USE_KERNEL, [8] = USE_BIAS)}},
    {"ConvTranspose", {LAYER(LAYER_CONV_TRANSPOSE, [1] = USE_KERNEL, USE_BIAS)}},
    {"BatchNormalization", {LAYER(LAYER_BATCH_NORM, [1] = USE_SCALE, USE_SHIFT, USE_MEAN, USE_VARIANCE)}},
    {"GroupNorm GroupNormalization InstanceNormalization LayerNormalization RMSNormalization "
     "SimplifiedLayerNormalization", {LAYER(LAYER_NORM, [1] = USE_SCALE, USE_SHIFT)}},
    {"SkipLayerNormalization", {LAYER(LAYER_NORM, [2] = USE_SCALE, USE_SHIFT)}},
    {"SkipSimplifiedLayerNormalization", {LAYER(LAYER_NORM, [2] = USE_SCALE)}},
    {"EmbedLayerNormalization", {LAYER(LAYER_EMBEDDING, [2] = USE_TABLE, USE_TABLE, USE_TABLE, USE_SCALE, USE_SHIFT)}},
    {"LSTM", {LAYER(LAYER_LSTM, RECURRENT)}},
    {"DynamicQuantizeLSTM", {LAYER(LAYER_LSTM, RECURRENT), .kernel_axes = AXES(AXIS_DIRECTIONS, AXIS_IN, AXIS_GATES)}},
    {"GRU", {LAYER(LAYER_GRU, RECURRENT)}},
    {"RNN", {LAYER(LAYER_RNN, RECURRENT)}},
    {"Attention QAttention", {LAYER(LAYER_ATTENTION, [1] = USE_KERNEL, USE_BIAS)}},
    {"MatMulBnb4 MatMulNBits", {A_LAYER(LAYER_DENSE, FRAMEWORK_UNKNOWN, [1] = USE_KERNEL, [5] = USE_BIAS)}},
    {"Einsum FusedMatMul MatMul MatMulInteger", {A_PRODUCT(0, 1)}},
    {"FusedGemm Gemm", {A_PRODUCT(0, 1), .kinds = {[2] = USE_BIAS}, .has_factors = true}},
    {"DynamicQuantizeMatMul", {A_PRODUCT(0, 1), .kinds = {[4] = USE_BIAS}}},
    {"MatMulIntegerToFloat", {A_PRODUCT(0, 1), .kinds = {[6] = USE_BIAS}}},
    {"QGemm", {A_PRODUCT(0, 3), .kinds = {[6] = USE_BIAS}}},
    {"QLinearMatMul", {A_PRODUCT(0, 3)}},
    {"Gather GatherBlockQuantized", {ACTION_LOOKUP, .second = 1}},
    {"GroupQueryAttention MultiHeadAttention", {.attends = true}},
    {"Shape Size", {ACTION_MEASURE}},

    {"Cast CastLike DequantizeLinear Dropout QuantizeLinear ReorderInput ReorderOutput", {ACTION_KEEP}},
    {"DynamicQuantizeLinear", {ACTION_KEEP, .gives_scales = true}},
    {"Flatten Reshape", {ACTION_RESHAPE}},
    {"Unsqueeze", {ACTION_EXPAND}},
    {"Squeeze", {ACTION_SQUEEZE}},
    {"Transpose", {ACTION_TRANSPOSE}},
    {"Slice Split", {ACTION_SLICE}},
    {"Expand Pad SequenceAt SplitToSequence Tile", {ACTION_MOVE}},
    {"ReverseSequence", {ACTION_MOVE, .reverses = true}},

    {"AveragePool GlobalAveragePool GlobalMaxPool MaxPool QLinearAveragePool QLinearGlobalAveragePool Resize "
     "Upsample", {ACTION_POOL}},
    {"ReduceMean", {ACTION_MEAN}},
    {"ReduceSum", {ACTION_SUM}},
    {"Celu Clip Elu Gelu HardSigmoid HardSwish LeakyRelu LogSoftmax Mish QLinearLeakyRelu QuickGelu Relu Selu "
     "Softplus Softsign", {ACTION_ACTIVATION}},
    {"QLinearSigmoid Sigmoid", {ACTION_SIGMOID}},
    {"Tanh", {ACTION_TANH}},
    {"QLinearSoftmax Softmax", {ACTION_SOFTMAX}},
    {"Erf", {ACTION_ERF}},
    {"Sqrt", {ACTION_ROOT}},
    {"Reciprocal", {ACTION_RECIPROCAL}},
    {"Neg", {ACTION_NEGATE}},

    {"Concat QLinearConcat", {ACTION_JOIN}},
    {"Add Sum", {ACTION_ADD}},
    {"QLinearAdd", {ACTION_ADD, .second = 3}},
    {"BiasGelu FastGelu", {ACTION_ADD, .activation = "Gelu"}},
    {"Sub", {ACTION_SUBTRACT}},
    {"Mul", {ACTION_MULTIPLY}},
    {"QLinearMul", {ACTION_MULTIPLY, .second = 3}},
    {"Div", {ACTION_DIVIDE}},
    {"Max", {ACTION_MAXIMUM}},
    {"Abs And Equal Exp Floor Greater GreaterOrEqual IsNaN Less LessOrEqual Log Min Not Or Pow PRelu ReduceL2 "
     "ReduceMax Where", {ACTION_ARITHMETIC}},
    {0},
};
/* clang-format on */

/* Empty if the node has none of that name. */
static struct wire attribute_named(struct wire node, const char *name)
{
    for (struct wire attribute; wire_next_body(&node, NODE_ATTRIBUTE, &attribute);)
        if (span_is(wire_name(wire_find(attribute, ATTRIBUTE_NAME)), name))
            return attribute;
    return (struct wire){.reader = node.reader};
}

int64_t onnx_integer_named(struct wire node, const char *name)
{
    return (int64_t)wire_find_varint(attribute_named(node, name), ATTRIBUTE_INT);
}

static void read_integers(struct wire attribute, struct integers *integers)
{
    for (struct field field; wire_next(&attribute, &field);) {
        if (field.tag == VARINT_TAG(ATTRIBUTE_INTS))
            integers_add(integers, (int64_t)field.value);
        for (uint64_t value; field.tag == BYTES_TAG(ATTRIBUTE_INTS) && wire_size(field.body) &&
                             wire_varint(&field.body, &value);)
            integers_add(integers, (int64_t)value);
    }
}

static float float_named(struct wire node, const char *name, float usual)
{
    return wire_find_float(attribute_named(node, name), ATTRIBUTE_FLOAT, usual);
}

static void read_layer(struct wire node, struct operation *layer, struct arena *arena)
{
    struct span domain = wire_keep_name(wire_find(node, NODE_DOMAIN), arena);
    struct wire direction = wire_find(attribute_named(node, "direction"), ATTRIBUTE_STRING);
    layer->reverses = span_is(wire_name(direction), "reverse");
    layer->resets_after = onnx_integer_named(node, "linear_before_reset");
    /* The defaults of ONNX Runtime's own ops differ from one to the next. */
    layer->epsilon = float_named(node, "epsilon", domain.size ? 0 : USUAL_EPSILON);
    layer->is_grouped = onnx_integer_named(node, "group") > 1;
    /* ONNX Runtime has rearranged the kernels of these domains for one processor. */
    if (span_starts_with_any(domain, WORDS("com.microsoft.nchwc", "com.ms.internal")))
        layer->framework = FRAMEWORK_UNKNOWN;
    /* ONNX's own Attention takes query, key and value, and no weights. */
    if (layer->op == LAYER_ATTENTION && !span_is(domain, "com.microsoft"))
        *layer = (struct operation){.attends = true};
}

static void translate(struct node_reader *nodes, const struct vertex *vertex,
                      struct operation *operation)
{
    const struct listed_node *listed =
        listed_node_of(onnx_model_of(nodes->links->graph)->graph, vertex);
    struct wire node = onnx_node_message(listed->own, &nodes->reader);
    if (span_starts_with(listed->op, "Fused") || operation->action == ACTION_LAYER) {
        struct wire fused = wire_find(attribute_named(node, "activation"), ATTRIBUTE_STRING);
        operation->activation = wire_size(fused) ? wire_keep_name(fused, &nodes->arena).data : NULL;
    }
    if (operation->action == ACTION_LAYER)
        read_layer(node, operation, &nodes->scratch);
    else if (span_is(listed->op, "Einsum"))
        operation_set_equation(
            operation, wire_name(wire_find(attribute_named(node, "equation"), ATTRIBUTE_STRING)));
    else if (operation->action == ACTION_PRODUCT)
        operation_transpose(operation, onnx_integer_named(node, "transA"),
                            onnx_integer_named(node, "transB"));
    else if (operation->action == ACTION_LOOKUP)
        integers_add(&operation->numbers,
                     onnx_integer_named(node, "axis") + onnx_integer_named(node, "gather_axis"));
    else if (operation->action == ACTION_TRANSPOSE)
        read_integers(attribute_named(node, "perm"), &operation->numbers);
    else if (operation->action == ACTION_SOFTMAX && onnx_integer_named(node, "axis"))
        integers_add(&operation->numbers, onnx_integer_named(node, "axis"));
    else if (action_has_settings(operation->action))
        read_integers(attribute_named(node, "axes"), &operation->numbers);
    if (operation->has_factors) {
        operation->product_factor = float_named(node, "alpha", 1);
        operation->bias_factor = float_named(node, "beta", 1);
    }
    if (span_is(listed->op, "Split"))
        operation->part_count = (int64_t)listed->outputs.count;
}

const struct graph_dialect onnx_dialect = {
    .print = onnx_print_node,
    .translate = translate,
    .print_module = onnx_print_module,
    .print_heading = onnx_print_opsets,
};
