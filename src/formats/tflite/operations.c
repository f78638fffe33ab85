/* What TFLite's ops do with weights, and how computation.txt spells them. */
#include "base/real.h"
#include "formats/tensorflow/meaning/meaning.h"
#include "formats/tflite/flex.h"
#include "formats/tflite/options.h"
#include "formats/tflite/parser.h"
#include "model/graph/literal.h"

#include <inttypes.h>

#define LAYER(op, ...) A_LAYER(op, FRAMEWORK_TFLITE, __VA_ARGS__)
#define FOR_EACH_GATE(kind) kind, kind, kind, kind

/* The peepholes lie between the recurrent kernels and the biases. */
#define LSTM_FROM(first)                                                                           \
    [first] = FOR_EACH_GATE(USE_KERNEL), FOR_EACH_GATE(USE_RECURRENT_KERNEL),                      \
    [(first) + 11] = FOR_EACH_GATE(USE_BIAS)
#define RNN_FROM(first) [first] = USE_KERNEL, USE_RECURRENT_KERNEL, USE_BIAS

#define BASIC_LSTM_KERNEL 1

/* clang-format off */
const struct op_rule tflite_op_rules[] = {
    {"CONV_2D", {LAYER(LAYER_CONV, [1] = USE_KERNEL, USE_BIAS)}},
    {"DEPTHWISE_CONV_2D", {LAYER(LAYER_DEPTHWISE_CONV, [1] = USE_KERNEL, USE_BIAS)}},
    {"TRANSPOSE_CONV", {LAYER(LAYER_CONV_TRANSPOSE, [1] = USE_KERNEL, [3] = USE_BIAS), .data = 2}},
    {"CONV_3D", {A_LAYER(LAYER_CONV, FRAMEWORK_KERAS, [1] = USE_KERNEL, USE_BIAS)}},
    {"CONV_3D_TRANSPOSE", {A_LAYER(LAYER_CONV_TRANSPOSE, FRAMEWORK_KERAS, [1] = USE_KERNEL, [3] = USE_BIAS), .data = 2}},
    {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", {LAYER(LAYER_LSTM, LSTM_FROM(1))}},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", {LAYER(LAYER_LSTM, LSTM_FROM(1), LSTM_FROM(18))}},
    {"RNN UNIDIRECTIONAL_SEQUENCE_RNN", {LAYER(LAYER_RNN, RNN_FROM(1))}},
    {"BIDIRECTIONAL_SEQUENCE_RNN", {LAYER(LAYER_RNN, RNN_FROM(1), RNN_FROM(5))}},
    {"FULLY_CONNECTED", {A_PRODUCT(0, 1), .kinds = {[2] = USE_BIAS}}},
    {"BATCH_MATMUL", {A_PRODUCT(0, 1)}},
    {"GATHER", {ACTION_LOOKUP, .second = 1}},
    {"EMBEDDING_LOOKUP", {ACTION_LOOKUP, .data = 1}},
    {"RANK SHAPE ZEROS_LIKE", {ACTION_MEASURE}},

    {"CAST DENSIFY DEQUANTIZE FAKE_QUANT QUANTIZE", {ACTION_KEEP}},
    {"RESHAPE", {ACTION_RESHAPE}},
    {"EXPAND_DIMS", {ACTION_EXPAND}},
    {"SQUEEZE", {ACTION_SQUEEZE}},
    {"TRANSPOSE", {ACTION_TRANSPOSE}},
    {"SLICE SPLIT_V STRIDED_SLICE", {ACTION_SLICE}},
    {"SPLIT", {ACTION_SLICE, .data = 1}},
    {"UNPACK", {ACTION_PICK}},
    {"BATCH_TO_SPACE_ND BROADCAST_TO MIRROR_PAD PAD PADV2 SPACE_TO_BATCH_ND TILE", {ACTION_MOVE}},
    {"REVERSE_SEQUENCE REVERSE_V2", {ACTION_MOVE, .reverses = true}},
    {"FlexTensorListFromTensor FlexTensorListGetItem FlexTensorListStack", {ACTION_MOVE}},

    {"AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", {ACTION_POOL}},
    {"MEAN", {ACTION_MEAN}},
    {"SUM", {ACTION_SUM}},
    {"ELU GELU HARD_SWISH LEAKY_RELU LOG_SOFTMAX RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1", {ACTION_ACTIVATION}},
    {"LOGISTIC", {ACTION_SIGMOID}},
    {"TANH", {ACTION_TANH}},
    {"SOFTMAX", {ACTION_SOFTMAX}},
    {"RSQRT SQRT", {ACTION_ROOT}},
    {"NEG", {ACTION_NEGATE}},

    {"CONCATENATION PACK", {ACTION_JOIN}},
    {"DYNAMIC_UPDATE_SLICE", {ACTION_STORE}},
    {"ADD ADD_N", {ACTION_ADD}},
    {"SUB", {ACTION_SUBTRACT}},
    {"MUL", {ACTION_MULTIPLY}},
    {"DIV", {ACTION_DIVIDE}},
    {"MAXIMUM", {ACTION_MAXIMUM}},
    {"ABS EQUAL EXP FLOOR GREATER GREATER_EQUAL LESS LESS_EQUAL LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR MINIMUM "
     "NOT_EQUAL POW PRELU REDUCE_ALL REDUCE_ANY REDUCE_MAX SELECT SELECT_V2 SQUARE SQUARED_DIFFERENCE",
        {ACTION_ARITHMETIC}},
    {0},
};
/* clang-format on */

const struct graph_op tflite_state = {.name = {.data = "state", .size = sizeof "state" - 1}};

/* NULL once the reader has failed. */
static struct flatbuffer *buffer_of(struct node_reader *nodes)
{
    struct reader *reader = &nodes->reader;
    if (!nodes->own && !reader->failed) {
        nodes->own = flatbuffer_new(whole_of(reader->source), reader->error);
        reader_require(reader,
                       nodes->own && arena_defer(&nodes->arena, free, nodes->own, reader->error));
    }
    return reader->failed ? NULL : nodes->own;
}

static void pass_on_failure(struct flatbuffer *buffer, struct reader *reader)
{
    if (reader_require(reader, !buffer->failed) && buffer->damage)
        reader_damaged(reader, buffer->first_damage, "an offset in an op is wrong");
}

static struct flat_table op_table(struct flat_table subgraph, const struct links *links,
                                  const struct vertex *vertex)
{
    size_t position = (size_t)(vertex - links->bodies[vertex->node->body].vertices);
    return flat_table_at(flat_tables(subgraph, SUBGRAPH_OPERATORS), position);
}

static struct flat_table tensor_at(struct flat_table subgraph, int32_t index)
{
    if (index < 0)
        return (struct flat_table){.buffer = subgraph.buffer};
    return flat_table_at(flat_tables(subgraph, SUBGRAPH_TENSORS), (size_t)index);
}

static uint32_t dtype_at(struct flat_table tensor)
{
    return tflite_dtype((uint32_t)flat_number(tensor, TENSOR_TYPE, 1));
}

/* " -> int8 scale=0.5 zero_point=3", since an op computes in the types and scales of its results.
 */
static void print_result(struct buffer *out, struct flat_table tensor)
{
    struct flat_table quantization = flat_child(tensor, TENSOR_QUANTIZATION);
    struct flat_vector scales = flat_vector(quantization, QUANTIZATION_SCALES, sizeof(float));
    struct flat_vector zeros = flat_vector(quantization, QUANTIZATION_ZERO_POINTS, sizeof(int64_t));
    buffer_printf(out, " -> %s", dtype_name(dtype_at(tensor)).text);
    if (!tflite_is_quantized(tensor, dtype_at(tensor)))
        return;
    for (size_t i = 0; i < scales.count && !tensor.buffer->failed; i++)
        buffer_printf(out, "%s%s",
                      i ? "," : " scale=", float_shortest(flat_float_at(scales, i)).text);
    for (size_t i = 0; i < zeros.count && !tensor.buffer->failed; i++)
        buffer_printf(out, "%s%" PRId64,
                      i ? "," : " zero_point=", (int64_t)flat_number_at(zeros, i, sizeof(int64_t)));
}

/* Floats go without saying. */
static void print_results(struct buffer *out, struct flat_table subgraph,
                          struct flat_vector indexes)
{
    bool are_floats = true;
    for (size_t i = 0; i < indexes.count && !subgraph.buffer->failed; i++)
        are_floats &= dtype_at(tensor_at(subgraph, flat_int_at(indexes, i))) == DTYPE_FLOAT32;
    for (size_t i = 0; !are_floats && i < indexes.count && !subgraph.buffer->failed; i++)
        print_result(out, tensor_at(subgraph, flat_int_at(indexes, i)));
}

static void print_state(struct buffer *out, struct flat_table tensor)
{
    struct flat_vector dims = flat_vector(tensor, TENSOR_SHAPE, sizeof(int32_t));
    struct list_literal shape = {0};
    for (size_t i = 0; i < dims.count && !tensor.buffer->failed; i++)
        buffer_printf(list_literal_next(&shape), "%d", flat_int_at(dims, i));
    print_key(out, SPAN("shape"));
    list_literal_end(&shape, out);
    print_result(out, tensor);
}

static void print_custom_options(struct buffer *out, struct flat_table op, struct span name,
                                 struct node_reader *nodes)
{
    struct reader *reader = &nodes->reader;
    struct region bytes = flat_bytes(op, OPERATOR_CUSTOM_OPTIONS);
    uint64_t offset = flat_number(op, OPERATOR_LARGE_OPTIONS_OFFSET, sizeof offset);
    if (offset > 1) {
        bytes.offset = offset;
        bytes.size = flat_number(op, OPERATOR_LARGE_OPTIONS_SIZE, sizeof bytes.size);
    }
    if (!bytes.size || !flatbuffer_holds(op.buffer, bytes.offset, bytes.size))
        return;
    /* A NodeDef also has generated names, and its attributes in any order. */
    struct region flex_node;
    if (span_starts_with(name, "Flex") && find_flex_node(reader, bytes, &flex_node)) {
        tf_print_lone_node(out, wire_on(reader, flex_node), &nodes->scratch);
        return;
    }
    print_key(out, SPAN("options"));
    print_checksum(out, region_checksum(0, bytes, reader));
}

static void print_node(struct node_reader *nodes, const struct vertex *vertex, struct buffer *out)
{
    struct flatbuffer *buffer = buffer_of(nodes);
    if (!buffer)
        return;
    const struct graph_node *node = vertex->node;
    struct flat_table subgraph = tflite_subgraph_at(buffer, node->body);
    if (node->op == &tflite_state) {
        print_state(out, tensor_at(subgraph, (int32_t)node->offset));
    } else {
        struct flat_table op = op_table(subgraph, nodes->links, vertex);
        if (!print_options(out, op_options_of(op))) {
            buffer_add_text(out, " ...");
            nodes->unread = nodes->unread ? nodes->unread : node->op;
        }
        print_custom_options(out, op, node->op->name, nodes);
        if (!vertex->block_count)
            print_results(out, subgraph, flat_vector(op, OPERATOR_OUTPUTS, sizeof(int32_t)));
        print_results(out, subgraph, flat_vector(op, OPERATOR_INTERMEDIATES, sizeof(int32_t)));
    }
    pass_on_failure(buffer, &nodes->reader);
}

static void read_options(struct op_options options, struct span op, struct operation *operation)
{
    struct flat_vector squeezed = option_list(options, "squeeze_dims");
    if (!op_is_recurrent(operation->op))
        operation->activation = option_activation(options);
    operation->part_count = option_number(options, "num_splits");
    if (operation->action == ACTION_PRODUCT)
        operation_transpose(operation, option_number(options, "adj_x"),
                            span_is(op, "FULLY_CONNECTED") || option_number(options, "adj_y"));
    else if (operation->action == ACTION_LOOKUP)
        integers_add(&operation->numbers, option_number(options, "axis"));
    else if (option_number(options, "shrink_axis_mask") || option_number(options, "new_axis_mask"))
        operation->action = ACTION_PICK;
    else if (option_number(options, "kernel_type") == BASIC_LSTM_KERNEL)
        *operation =
            (struct operation){A_LAYER(LAYER_LSTM, FRAMEWORK_UNKNOWN, [2] = USE_KERNEL, USE_BIAS),
                               .kernel_axes = AXES(AXIS_GATES, AXIS_IN)};
    for (size_t i = 0; i < MIN(squeezed.count, MOST_INTEGERS + 1); i++)
        integers_add(&operation->numbers, flat_int_at(squeezed, i));
}

static void translate(struct node_reader *nodes, const struct vertex *vertex,
                      struct operation *operation)
{
    struct flatbuffer *buffer = buffer_of(nodes);
    if (!buffer)
        return;
    struct flat_table subgraph = tflite_subgraph_at(buffer, vertex->node->body);
    read_options(op_options_of(op_table(subgraph, nodes->links, vertex)), vertex->node->op->name,
                 operation);
    pass_on_failure(buffer, &nodes->reader);
}

static struct edge find(const struct links *links, uint32_t body,
                        const struct signature_tensor *tensor, struct span name)
{
    const struct tflite_edges *edges = links->own;
    return edges[body].of_tensor[tensor->number];
}

const struct graph_dialect tflite_dialect = {
    .print = print_node, .translate = translate, .find = find};
