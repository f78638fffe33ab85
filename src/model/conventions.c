#include "model/conventions.h"

#define IN AXIS_IN
#define OUT AXIS_OUT
#define SPACE AXIS_SPACE
#define GATES AXIS_GATES
#define DIRECTIONS AXIS_DIRECTIONS

/* An LSTM's gates are input, forget, cell and output. A GRU's are update (z), reset and new. */
/* clang-format off */
static const struct convention conventions[] = {
    {FRAMEWORK_KERAS,   LAYER_DENSE,          AXES(IN, OUT)},
    {FRAMEWORK_KERAS,   LAYER_CONV,           AXES(SPACE, IN, OUT)},
    {FRAMEWORK_KERAS,   LAYER_DEPTHWISE_CONV, AXES(SPACE, IN, AXIS_MULTIPLIER)},
    {FRAMEWORK_KERAS,   LAYER_CONV_TRANSPOSE, AXES(SPACE, OUT, IN)},
    {FRAMEWORK_KERAS,   LAYER_EMBEDDING,      AXES(IN, OUT)},
    {FRAMEWORK_KERAS,   LAYER_LSTM,           AXES(IN, GATES), .gates = "i,f,c,o"},
    {FRAMEWORK_KERAS,   LAYER_GRU,            AXES(IN, GATES), .gates = "z,r,n"},
    {FRAMEWORK_KERAS,   LAYER_RNN,            AXES(IN, OUT)},
    {FRAMEWORK_KERAS,   LAYER_ATTENTION,      AXES(IN, AXIS_HEADS, OUT), AXES(AXIS_HEADS, OUT)},

    {FRAMEWORK_PYTORCH, LAYER_DENSE,          AXES(OUT, IN)},
    {FRAMEWORK_PYTORCH, LAYER_CONV,           AXES(OUT, IN, SPACE)},
    {FRAMEWORK_PYTORCH, LAYER_DEPTHWISE_CONV, AXES(OUT, IN, SPACE)},
    {FRAMEWORK_PYTORCH, LAYER_CONV_TRANSPOSE, AXES(IN, OUT, SPACE)},
    {FRAMEWORK_PYTORCH, LAYER_EMBEDDING,      AXES(IN, OUT)},
    {FRAMEWORK_PYTORCH, LAYER_LSTM,           AXES(GATES, IN), .gates = "i,f,c,o"},
    {FRAMEWORK_PYTORCH, LAYER_GRU,            AXES(GATES, IN), .gates = "r,z,n"},
    {FRAMEWORK_PYTORCH, LAYER_RNN,            AXES(OUT, IN)},
    {FRAMEWORK_PYTORCH, LAYER_ATTENTION,      AXES(AXIS_PROJECTIONS, IN), AXES(AXIS_PROJECTIONS)},

    {FRAMEWORK_ONNX,    LAYER_CONV,           AXES(OUT, IN, SPACE)},
    {FRAMEWORK_ONNX,    LAYER_DEPTHWISE_CONV, AXES(OUT, IN, SPACE)},
    {FRAMEWORK_ONNX,    LAYER_CONV_TRANSPOSE, AXES(IN, OUT, SPACE)},
    {FRAMEWORK_ONNX,    LAYER_EMBEDDING,      AXES(IN, OUT)},
    {FRAMEWORK_ONNX,    LAYER_LSTM,           AXES(DIRECTIONS, GATES, IN), AXES(DIRECTIONS, AXIS_PAIRED_GATES), "i,o,f,c"},
    {FRAMEWORK_ONNX,    LAYER_GRU,            AXES(DIRECTIONS, GATES, IN), AXES(DIRECTIONS, AXIS_PAIRED_GATES), "z,r,n"},
    {FRAMEWORK_ONNX,    LAYER_RNN,            AXES(DIRECTIONS, OUT, IN), AXES(DIRECTIONS, AXIS_PAIRED_OUT)},
    {FRAMEWORK_ONNX,    LAYER_ATTENTION,      AXES(IN, AXIS_PROJECTIONS), AXES(AXIS_PROJECTIONS)},

    {FRAMEWORK_TFLITE,  LAYER_CONV,           AXES(OUT, SPACE, IN)},
    {FRAMEWORK_TFLITE,  LAYER_DEPTHWISE_CONV, AXES(AXIS_UNIT, SPACE, OUT)},
    {FRAMEWORK_TFLITE,  LAYER_CONV_TRANSPOSE, AXES(OUT, SPACE, IN)},
    {FRAMEWORK_TFLITE,  LAYER_LSTM,           AXES(OUT, IN), AXES(OUT)}, /* a tensor for each gate */
    {FRAMEWORK_TFLITE,  LAYER_RNN,            AXES(OUT, IN)},
};

const struct makings pytorch_makings[] = {
    {.kernel = "_v",         .vectors = {"_g"}},
    {.kernel = ".original1", .vectors = {".original0"}},
    {.kernel = "_orig",      .vectors = {"_u", "_v"}},
    {.kernel = "_orig",      .vectors = {"_mask"}, .is_masked = true},
    {.kernel = ".original",  .vectors = {".0._u", ".0._v"}},
    {0},
};
/* clang-format on */

const struct convention *convention_of(enum framework framework, enum layer_op op)
{
    static const struct convention none;
    for (size_t i = 0; i < COUNT_OF(conventions); i++)
        if (conventions[i].framework == framework && conventions[i].op == op)
            return &conventions[i];
    return &none;
}

enum channel_order channel_order_of(enum framework framework)
{
    static const enum channel_order orders[] = {[FRAMEWORK_KERAS] = CHANNELS_LAST,
                                                [FRAMEWORK_PYTORCH] = CHANNELS_FIRST,
                                                [FRAMEWORK_ONNX] = CHANNELS_FIRST,
                                                [FRAMEWORK_TFLITE] = CHANNELS_LAST};
    return orders[framework];
}

struct axes axes_fit(struct axes pattern, int rank)
{
    static const struct axes none;
    const uint8_t *space = memchr(pattern.of, AXIS_SPACE, pattern.count);
    if (!space)
        return pattern.count == rank ? pattern : none;
    int first = (int)(space - pattern.of);
    int spatial = rank - (pattern.count - 1);
    if (spatial < 1 || spatial > 3 || rank > MOST_NAMED_AXES)
        return none;
    struct axes axes = {.count = (uint8_t)rank};
    for (int i = 0; i < rank; i++) {
        if (i < first)
            axes.of[i] = pattern.of[i];
        else if (i < first + spatial)
            axes.of[i] = (uint8_t)(AXIS_WIDTH - (first + spatial - 1 - i));
        else
            axes.of[i] = pattern.of[i - spatial + 1];
    }
    return axes;
}

struct axes axes_of_vector(enum layer_op op, struct shape shape)
{
    static const struct axes none;
    if (op == LAYER_GRU && shape.rank == 2 && shape.dims[0] == 2)
        return (struct axes)AXES(AXIS_PAIR, AXIS_GATES);
    if (shape.rank < 1 || shape.rank > MOST_NAMED_AXES)
        return none;
    struct axes axes = {.count = (uint8_t)shape.rank};
    int longest = shape.rank - 1;
    int long_count = 0;
    for (int i = 0; i < shape.rank; i++) {
        axes.of[i] = AXIS_UNIT;
        if (shape.dims[i] != 1) {
            longest = i;
            long_count++;
        }
    }
    axes.of[longest] = op == LAYER_LSTM || op == LAYER_GRU ? AXIS_GATES : AXIS_OUT;
    return long_count <= 1 ? axes : none;
}

struct axes axes_by_convention(const struct convention *convention, enum use_kind kind,
                               struct shape shape)
{
    if (kind_is_matrix(kind))
        return axes_fit(convention->kernel, shape.rank);
    if (!kind_is_vector(kind))
        return (struct axes){0};
    if (kind_is_bias(kind) && convention->bias.count && convention->bias.count == shape.rank)
        return convention->bias;
    return axes_of_vector(convention->op, shape);
}

struct axes axes_of_equation(struct span equation, size_t factor)
{
    static const struct axes none;
    struct span first = span_before(equation, ',');
    struct span second = span_before(span_from(equation, first.size + 1), '-');
    struct span own = factor ? second : first;
    struct span other = factor ? first : second;
    struct span result = span_after_last(equation, '>');
    if (result.size == equation.size || own.size > MOST_NAMED_AXES || span_contains(second, ","))
        return none;
    struct axes axes = {.count = (uint8_t)own.size};
    for (size_t i = 0; i < own.size; i++) {
        bool is_summed = memchr(other.data, own.data[i], other.size);
        bool is_kept = memchr(result.data, own.data[i], result.size);
        if (is_summed == is_kept || own.data[i] == '.')
            return none;
        axes.of[i] = is_summed ? AXIS_IN : AXIS_OUT;
    }
    return has_axis(axes, AXIS_IN) ? axes : none;
}

enum layer_op recurrent_op_of(int64_t inputs, int64_t outputs)
{
    static const enum layer_op by_gates[] = {[1] = LAYER_RNN, [3] = LAYER_GRU, [4] = LAYER_LSTM};
    if (inputs <= 0 || outputs <= 0 || outputs % inputs)
        return LAYER_UNKNOWN;
    uint64_t gates = (uint64_t)(outputs / inputs);
    return gates < COUNT_OF(by_gates) ? by_gates[gates] : LAYER_UNKNOWN;
}

const char *layer_op_name(enum layer_op op)
{
    static const char *const names[] = {
        [LAYER_UNKNOWN] = "-",
        [LAYER_OTHER] = "other",
        [LAYER_DENSE] = "dense",
        [LAYER_CONV] = "conv",
        [LAYER_DEPTHWISE_CONV] = "depthwise_conv",
        [LAYER_CONV_TRANSPOSE] = "conv_transpose",
        [LAYER_EMBEDDING] = "embedding",
        [LAYER_BATCH_NORM] = "batch_norm",
        [LAYER_NORM] = "norm",
        [LAYER_LSTM] = "lstm",
        [LAYER_GRU] = "gru",
        [LAYER_RNN] = "rnn",
        [LAYER_ATTENTION] = "attention",
    };
    return names[op];
}

const char *use_kind_name(enum use_kind kind)
{
    static const char *const names[] = {
        [USE_UNKNOWN] = "-",
        [USE_KERNEL] = "kernel",
        [USE_RECURRENT_KERNEL] = "recurrent_kernel",
        [USE_BIAS] = "bias",
        [USE_RECURRENT_BIAS] = "recurrent_bias",
        [USE_SCALE] = "scale",
        [USE_SHIFT] = "shift",
        [USE_MEAN] = "mean",
        [USE_VARIANCE] = "variance",
        [USE_TABLE] = "table",
        [USE_OPERAND] = "operand",
        [USE_UNUSED] = "unused",
    };
    return names[kind];
}

void axes_print(struct buffer *out, struct axes axes)
{
    static const char *const names[] = {
        [AXIS_UNIT] = "1",
        [AXIS_IN] = "in",
        [AXIS_OUT] = "out",
        [AXIS_DEPTH] = "d",
        [AXIS_HEIGHT] = "h",
        [AXIS_WIDTH] = "w",
        [AXIS_MULTIPLIER] = "multiplier",
        [AXIS_HEADS] = "heads",
        [AXIS_DIRECTIONS] = "directions",
        [AXIS_GATES] = "gates*out",
        [AXIS_PAIR] = "2",
        [AXIS_PAIRED_GATES] = "2*gates*out",
        [AXIS_PAIRED_OUT] = "2*out",
        [AXIS_PROJECTIONS] = "3*out",
    };
    for (size_t i = 0; i < axes.count; i++) {
        buffer_add_text(out, i ? "," : "");
        buffer_add_text(out, names[axes.of[i]]);
    }
    buffer_add_text(out, axes.count ? "" : "-");
}
