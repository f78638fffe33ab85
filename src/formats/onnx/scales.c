/* ONNX keeps no quantization with a tensor: the ops that use it take its scale and zero point as
 * inputs. A tensor gets them if they are constants, fit its shape, and are the same for every use.
 */
#include "formats/onnx/parser.h"
#include "tensor/quantization.h"

#define NONE SIZE_MAX
#define MOST_OPS_LOOKED_THROUGH 16
#define DEFAULT_GATHER_BLOCK 128

/* Where the scales go if there are several. */
enum axis_rule {
    AXIS_FIRST,
    AXIS_LAST,
    AXIS_ROWS,
    AXIS_ATTRIBUTE,
    AXIS_GEMM,
    AXIS_RECURRENT, /* of [direction, input, gate]: by direction, or by direction and gate */
    AXIS_OPAQUE,    /* several elements share a byte, in a layout of the op's own */
};

/* The positions of inputs. Without a scale, that is applied to the op's result. */
struct operand {
    const char *op;
    size_t value;
    size_t scale;
    size_t zero_point;
    size_t factor; /* a bias has the product of two scales */
    enum axis_rule axis;
};

/* clang-format off */
static const struct operand operands[] = {
    {"DequantizeLinear",      0, 1,    2,    NONE, AXIS_ATTRIBUTE},
    {"QLinearConv",           0, 1,    2,    NONE, AXIS_FIRST},
    {"QLinearConv",           3, 4,    5,    NONE, AXIS_FIRST},
    {"QLinearConv",           8, 4,    NONE, 1,    AXIS_FIRST},
    {"QLinearMatMul",         0, 1,    2,    NONE, AXIS_ROWS},
    {"QLinearMatMul",         3, 4,    5,    NONE, AXIS_LAST},
    {"ConvInteger",           0, NONE, 2,    NONE, AXIS_FIRST},
    {"ConvInteger",           1, NONE, 3,    NONE, AXIS_FIRST},
    {"MatMulInteger",         0, NONE, 2,    NONE, AXIS_ROWS},
    {"MatMulInteger",         1, NONE, 3,    NONE, AXIS_LAST},
    /* The rest are ONNX Runtime's, which its quantizer writes. */
    {"QGemm",                 0, 1,    2,    NONE, AXIS_ROWS},
    {"QGemm",                 3, 4,    5,    NONE, AXIS_GEMM},
    {"QGemm",                 6, 4,    NONE, 1,    AXIS_LAST},
    {"QLinearAdd",            0, 1,    2,    NONE, AXIS_LAST},
    {"QLinearAdd",            3, 4,    5,    NONE, AXIS_LAST},
    {"QLinearMul",            0, 1,    2,    NONE, AXIS_LAST},
    {"QLinearMul",            3, 4,    5,    NONE, AXIS_LAST},
    {"QLinearAveragePool",    0, 1,    2,    NONE, AXIS_LAST},
    {"QLinearGlobalAveragePool", 0, 1, 2,    NONE, AXIS_LAST},
    {"QLinearLeakyRelu",      0, 1,    2,    NONE, AXIS_LAST},
    {"QLinearReduceMean",     0, 1,    2,    NONE, AXIS_LAST},
    {"QLinearSigmoid",        0, 1,    2,    NONE, AXIS_LAST},
    {"QLinearSoftmax",        0, 1,    2,    NONE, AXIS_LAST},
    {"QLinearWhere",          1, 2,    3,    NONE, AXIS_LAST},
    {"QLinearWhere",          4, 5,    6,    NONE, AXIS_LAST},
    {"QEmbedLayerNormalization", 2, 8,  13,  NONE, AXIS_LAST},
    {"QEmbedLayerNormalization", 3, 9,  14,  NONE, AXIS_LAST},
    {"QEmbedLayerNormalization", 4, 10, 15,  NONE, AXIS_LAST},
    {"QEmbedLayerNormalization", 5, 11, 16,  NONE, AXIS_LAST},
    {"QEmbedLayerNormalization", 6, 12, 17,  NONE, AXIS_LAST},
    {"QAttention",            0, 3,    6,    NONE, AXIS_LAST},
    {"QAttention",            1, 4,    7,    NONE, AXIS_LAST},
    {"DynamicQuantizeMatMul", 1, 2,    3,    NONE, AXIS_LAST},
    {"MatMulIntegerToFloat",  0, 2,    4,    NONE, AXIS_ROWS},
    {"MatMulIntegerToFloat",  1, 3,    5,    NONE, AXIS_LAST},
    {"DynamicQuantizeLSTM",   1, 8,    9,    NONE, AXIS_RECURRENT},
    {"DynamicQuantizeLSTM",   2, 10,   11,   NONE, AXIS_RECURRENT},
    {"GatherBlockQuantized",  0, 2,    3,    NONE, AXIS_ATTRIBUTE},
    {"MatMulNBits",           1, 2,    3,    NONE, AXIS_OPAQUE},
    {"MatMulBnb4",            1, 2,    NONE, NONE, AXIS_OPAQUE},
};
/* clang-format on */

/* A value, and a node that computes or uses it. */
struct link {
    struct span name;
    uint32_t body;
    const struct listed_node *node;
};

struct finder {
    struct onnx_parser *parser;
    struct buffer producers;
    struct buffer consumers;
};

static void finder_free(struct finder *finder)
{
    buffer_free(&finder->producers);
    buffer_free(&finder->consumers);
}

static int link_order(const void *a, const void *b)
{
    int order = span_order(a, b);
    return order ? order : ORDER(((const struct link *)a)->body, ((const struct link *)b)->body);
}

/* Only the few ops that lie between a weight and its scale are of interest. */
static void index_links(struct finder *finder)
{
    static const char *const movers[] = {
        "Expand",  "Flatten", "Gather",    "GatherElements", "GatherND", "Identity",
        "MaxPool", "Pad",     "Reshape",   "Resize",         "Slice",    "Split",
        "Squeeze", "Tile",    "Transpose", "Unsqueeze",      "Mul",      NULL};
    static const char *const arithmetic[] = {"Cast", "Conv", "Gemm", "MatMul", "Mul", "Sub", NULL};
    const struct listed_graph *graph = finder->parser->own->graph;
    for (size_t i = 0; i < listed_node_count(graph); i++) {
        const struct listed_node *node = listed_node_at(graph, i);
        struct link link = {.body = node->body, .node = node};
        for (size_t j = 0; j < node->outputs.count && span_among(node->op, movers); j++) {
            link.name = node->outputs.items[j];
            BUFFER_PUSH(&finder->producers, link);
        }
        for (size_t j = 0; j < 2 && span_among(node->op, arithmetic); j++) {
            link.name = names_at(node->inputs, j);
            BUFFER_PUSH(&finder->consumers, link);
        }
    }
    sort_items(finder->producers.data, BUFFER_COUNT(&finder->producers, struct link),
               sizeof(struct link), link_order);
    sort_items(finder->consumers.data, BUFFER_COUNT(&finder->consumers, struct link),
               sizeof(struct link), link_order);
}

static const struct listed_node *linked(const struct buffer *links, const struct listed_node *near,
                                        struct span name)
{
    struct link key = {name, near->body};
    const struct link *found =
        name.size && links->size
            ? bsearch(&key, links->data, BUFFER_COUNT(links, struct link), sizeof key, link_order)
            : NULL;
    return found ? found->node : NULL;
}

/* The exporter of PyTorch makes constants that are equal an Identity of one. */
static const struct tensor *constant_named(const struct finder *finder,
                                           const struct listed_node *near, struct span name)
{
    const struct listed_node *copy = linked(&finder->producers, near, name);
    if (copy && span_is(copy->op, "Identity"))
        name = names_at(copy->inputs, 0);
    return name.size ? onnx_constant(finder->parser->own, near->body, name) : NULL;
}

static const struct tensor *constant_at(const struct finder *finder, const struct listed_node *node,
                                        size_t input)
{
    return input == NONE ? NULL : constant_named(finder, node, names_at(node->inputs, input));
}

static void note_role(struct finder *finder, const struct tensor *tensor, enum role role)
{
    if (tensor && tensor->set == finder->parser->main.set)
        BUFFER_PUSH(&finder->parser->own->roles, ((struct onnx_role){tensor_number(tensor), role}));
}

/* An embedding is looked up first and dequantized after, which one scale for all allows. */
static const struct tensor *constant_of(const struct finder *finder, const struct listed_node *node,
                                        size_t input)
{
    const struct tensor *found = constant_at(finder, node, input);
    for (int step = 0; !found && step < MOST_OPS_LOOKED_THROUGH; step++, input = 0) {
        node = linked(&finder->producers, node, names_at(node->inputs, input));
        if (!node || span_is(node->op, "Mul"))
            break;
        found = constant_at(finder, node, 0);
    }
    return found;
}

/* The integer result is cast, and multiplied by the product of the scales of the two operands. */
static const struct tensor *scale_of_result(const struct finder *finder,
                                            const struct listed_node *node, size_t operand)
{
    const struct listed_node *cast = linked(&finder->consumers, node, names_at(node->outputs, 0));
    if (!cast || !span_is(cast->op, "Cast"))
        return NULL;
    struct span result = names_at(cast->outputs, 0);
    const struct listed_node *scaled = linked(&finder->consumers, node, result);
    if (!scaled || !span_is(scaled->op, "Mul"))
        return NULL;
    size_t other = span_equal(names_at(scaled->inputs, 0), result);
    const struct listed_node *product =
        linked(&finder->producers, node, names_at(scaled->inputs, other));
    if (!product || !span_is(product->op, "Mul"))
        return NULL;
    const struct tensor *left = constant_at(finder, product, 0);
    const struct tensor *right = constant_at(finder, product, 1);
    /* Two constants come in the order of the operands. */
    if (left && right)
        return operand == 0 ? left : right;
    return constant_of(finder, node, operand) ? (left ? left : right) : NULL;
}

static void choose_axis(struct quantization *found, enum axis_rule rule,
                        const struct listed_node *node, struct shape shape)
{
    const struct onnx_node *own = node->own;
    bool is_gather = span_is(node->op, "GatherBlockQuantized");
    int64_t axis = rule == AXIS_LAST ? -1 : rule == AXIS_ROWS ? -2 : 0;
    if (rule == AXIS_ATTRIBUTE) {
        axis = own->has_axis ? own->axis : shape.rank > 1;
        found->block = is_gather && !own->block_size ? DEFAULT_GATHER_BLOCK : own->block_size;
    } else if (rule == AXIS_GEMM) {
        axis = !own->transposes_weight;
    } else if (rule == AXIS_RECURRENT && shape.rank == 3 && found->scale_tensor->shape.rank == 2) {
        axis = shape.dims[0] == 1 ? 2 : 1;
        found->block = shape.dims[0] == 1 ? 0 : (uint64_t)shape.dims[1];
    }
    axis += axis < 0 ? shape.rank : 0;
    found->axis = axis >= 0 && axis < shape.rank ? (int)axis : shape.rank;
    if (found->count == 1) {
        found->axis = -1;
        found->block = 0;
    }
}

static bool is_the_same(const struct quantization *a, const struct quantization *b)
{
    return a->axis == b->axis && a->block == b->block && a->scale_tensor == b->scale_tensor &&
           a->factor_tensor == b->factor_tensor && a->zero_point_tensor == b->zero_point_tensor;
}

static const struct quantization *keep(struct finder *finder, const struct quantization *found)
{
    struct reader *reader = &finder->parser->reader;
    struct quantization *kept =
        ARENA_NEW(&finder->parser->model->arena, struct quantization, 1, reader->error);
    if (!reader_require(reader, kept))
        return NULL;
    *kept = *found;
    return kept;
}

/* False if any that the node takes is not a constant. */
static bool find_parameters(const struct finder *finder, const struct listed_node *node,
                            const struct operand *operand, struct quantization *found)
{
    *found = (struct quantization){
        .scale_tensor = operand->scale == NONE ? scale_of_result(finder, node, operand->value)
                                               : constant_at(finder, node, operand->scale),
        .factor_tensor = constant_at(finder, node, operand->factor),
        .zero_point_tensor = constant_at(finder, node, operand->zero_point)};
    bool takes_zero_point =
        operand->zero_point != NONE && names_at(node->inputs, operand->zero_point).size;
    if (!found->scale_tensor || (takes_zero_point && !found->zero_point_tensor))
        return false;
    found->count = found->scale_tensor->elements;
    return operand->factor == NONE ||
           (found->factor_tensor && !((const struct onnx_node *)node->own)->has_factors);
}

static bool is_opaque(const struct operand *operand, const struct tensor *tensor)
{
    return operand->axis == AXIS_OPAQUE ||
           (strcmp(operand->op, "GatherBlockQuantized") == 0 && tensor->dtype == DTYPE_UINT8);
}

/* The sets are still the parser's to change. */
static struct tensor *changeable(const struct tensor *tensor)
{
    return (struct tensor *)tensor;
}

static void leave_undecoded(struct finder *finder, const struct tensor *tensor)
{
    note_role(finder, tensor, ROLE_WEIGHT);
    changeable(tensor)->quantization = NULL;
    changeable(tensor)->undecoded = UNDECODED_SCALES_BESIDE;
}

static void quantize_operand(struct finder *finder, const struct listed_node *node,
                             const struct operand *operand)
{
    struct quantization found;
    bool is_known = find_parameters(finder, node, operand, &found);
    bool is_direct = constant_at(finder, node, operand->value);
    const struct tensor *tensor = constant_of(finder, node, operand->value);
    note_role(finder, found.scale_tensor, ROLE_OTHER);
    note_role(finder, found.zero_point_tensor, ROLE_OTHER);
    if (!tensor || tensor->undecoded || !dtype_is_real_number(tensor_dtype(tensor)))
        return;
    if (is_known && is_direct && span_is(node->op, "MatMulNBits"))
        onnx_unpack(finder->parser, node, tensor, found);
    if (is_known)
        choose_axis(&found, operand->axis, node, tensor->shape);
    if (!is_known || is_opaque(operand, tensor) || (!is_direct && found.count != 1) ||
        !quantization_fits(&found, tensor->shape) ||
        (tensor->quantization && !is_the_same(tensor->quantization, &found))) {
        leave_undecoded(finder, tensor);
    } else if (!tensor->quantization) {
        note_role(finder, tensor, ROLE_WEIGHT);
        changeable(tensor)->quantization = keep(finder, &found);
    }
}

/* A mask is cast too, but then multiplies what is no constant. */
static bool leads_to_scaling(const struct finder *finder, const struct listed_node *cast)
{
    const struct listed_node *next = linked(&finder->consumers, cast, names_at(cast->outputs, 0));
    if (next && span_is(next->op, "Sub") && constant_of(finder, next, 1))
        next = linked(&finder->consumers, next, names_at(next->outputs, 0));
    if (next && span_is(next->op, "Mul"))
        return constant_of(finder, next, 0) || constant_of(finder, next, 1);
    return next && span_among(next->op, WORDS("Conv", "Gemm", "MatMul"));
}

/* Some exporters dequantize a matrix of bytes with plain arithmetic, or in a function. */
static void find_scaled_bytes(struct finder *finder, const struct listed_node *node)
{
    bool is_call = ((const struct onnx_node *)node->own)->is_call;
    if (!is_call && !(span_is(node->op, "Cast") && leads_to_scaling(finder, node)))
        return;
    for (size_t i = 0; i < node->inputs.count; i++) {
        const struct tensor *tensor = constant_of(finder, node, i);
        if (tensor && !tensor->quantization && tensor->element_size == 1 &&
            tensor->shape.rank > 1 && dtype_is_real_number(tensor_dtype(tensor)))
            leave_undecoded(finder, tensor);
    }
}

static void quantize_operands(struct finder *finder, const struct listed_node *node)
{
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (span_is(node->op, operands[i].op))
            quantize_operand(finder, node, &operands[i]);
    /* After the result's scale and zero point, it takes any number of values with theirs. */
    for (size_t i = 2; span_is(node->op, "QLinearConcat") && i < node->inputs.count; i += 3)
        quantize_operand(finder, node,
                         &(struct operand){"QLinearConcat", i, i + 1, i + 2, NONE, AXIS_LAST});
}

static bool takes_scales(struct span op)
{
    return span_is(op, "QuantizeLinear") || span_starts_with(op, "QLinear") || span_is(op, "QGemm");
}

/* Such an op computes in integers, so whatever single float it is given is a scale. */
static void set_aside_scales(struct finder *finder, const struct listed_node *node)
{
    bool quantizes = span_is(node->op, "QuantizeLinear");
    for (size_t i = quantizes; i < node->inputs.count; i++) {
        const struct tensor *tensor = constant_named(finder, node, node->inputs.items[i]);
        if (tensor &&
            (quantizes || (tensor->elements == 1 && tensor_dtype(tensor)->kind == KIND_FLOAT)))
            note_role(finder, tensor, ROLE_OTHER);
    }
}

/* An input that is dequantized, or an output that was quantized. */
static void quantize_port(struct finder *finder, const struct listed_node *node,
                          struct signature *signature)
{
    enum side side = span_is(node->op, "QuantizeLinear") ? SIDE_OUTPUTS : SIDE_INPUTS;
    struct signature_tensor *port =
        span_search(names_at(side == SIDE_INPUTS ? node->inputs : node->outputs, 0),
                    signature->sides[side].tensors, signature->sides[side].count, sizeof *port);
    struct quantization found;
    if (!port || port->quantization || !find_parameters(finder, node, &operands[0], &found))
        return;
    choose_axis(&found, AXIS_ATTRIBUTE, node, port->shape);
    if (!found.block && quantization_fits(&found, port->shape))
        port->quantization = keep(finder, &found);
}

bool onnx_find_scales(struct onnx_parser *parser)
{
    const struct listed_graph *graph = parser->own->graph;
    struct error *error = parser->reader.error;
    AUTO(finder_free) struct finder finder = {.parser = parser};
    index_links(&finder);
    for (size_t i = 0; i < listed_node_count(graph) && !parser->reader.failed; i++) {
        const struct listed_node *node = listed_node_at(graph, i);
        find_scaled_bytes(&finder, node);
        if (takes_scales(node->op))
            set_aside_scales(&finder, node);
        quantize_operands(&finder, node);
        if (graph->signatures.size && !node->body &&
            (span_is(node->op, "QuantizeLinear") || span_is(node->op, "DequantizeLinear")))
            quantize_port(&finder, node, BUFFER_ITEMS(&graph->signatures, struct signature));
    }
    return !parser->reader.failed && buffer_ok(&finder.producers, error) &&
           buffer_ok(&finder.consumers, error) && buffer_ok(&parser->own->roles, error) &&
           onnx_finish_unpacking(parser);
}
