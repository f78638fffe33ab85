/* The few ops and kinds of weight that all frameworks share, and how each framework lays them out.
 */
#pragma once

#include "tensor/shape.h"

enum layer_op {
    LAYER_UNKNOWN,
    LAYER_OTHER,
    LAYER_DENSE,
    LAYER_CONV,
    LAYER_DEPTHWISE_CONV,
    LAYER_CONV_TRANSPOSE,
    LAYER_EMBEDDING,
    LAYER_BATCH_NORM,
    LAYER_NORM, /* over a layer or a group, or by the root mean square */
    LAYER_LSTM,
    LAYER_GRU,
    LAYER_RNN,
    LAYER_ATTENTION,
};

enum use_kind {
    USE_UNKNOWN,
    USE_KERNEL,
    USE_RECURRENT_KERNEL,
    USE_BIAS,
    USE_RECURRENT_BIAS,
    USE_SCALE,
    USE_SHIFT,
    USE_MEAN,
    USE_VARIANCE,
    USE_TABLE,
    USE_OPERAND, /* a constant that was not learned */
    USE_UNUSED,
};

enum axis {
    AXIS_UNIT = 1, /* of size 1, and without a meaning */
    AXIS_IN,
    AXIS_OUT,
    AXIS_DEPTH,
    AXIS_HEIGHT,
    AXIS_WIDTH,
    AXIS_MULTIPLIER,
    AXIS_HEADS,
    AXIS_DIRECTIONS,
    AXIS_GATES,        /* the outputs of each gate, one gate after another */
    AXIS_PAIR,         /* the bias, and the recurrent bias */
    AXIS_PAIRED_GATES, /* those two, end to end */
    AXIS_PAIRED_OUT,
    AXIS_PROJECTIONS, /* the outputs for query, key and value, end to end */
    AXIS_SPACE,       /* in a pattern: as many of depth, height and width as the rank leaves */
};

#define MOST_NAMED_AXES 7

/* What each axis of a tensor means. None if that is not known. */
struct axes {
    uint8_t count;
    uint8_t of[MOST_NAMED_AXES];
};

/* An initializer. */
#define AXES(...)                                                                                  \
    {                                                                                              \
        .count = sizeof((uint8_t[]){__VA_ARGS__}), .of = { __VA_ARGS__ }                           \
    }

static inline bool has_axis(struct axes axes, enum axis meaning)
{
    return memchr(axes.of, meaning, axes.count);
}

enum framework {
    FRAMEWORK_UNKNOWN,
    FRAMEWORK_KERAS, /* and TensorFlow */
    FRAMEWORK_PYTORCH,
    FRAMEWORK_ONNX,
    FRAMEWORK_TFLITE,
};

/* Where the channels of an image lie. */
enum channel_order {
    CHANNELS_UNKNOWN,
    CHANNELS_FIRST,
    CHANNELS_LAST,
};

/* In what a framework's convolutions give by default, and so in the rows after a Flatten. */
enum channel_order channel_order_of(enum framework framework);

enum padding {
    PADDING_UNKNOWN,
    PADDING_VALID,
    PADDING_SAME, /* any odd element goes to the end */
    PADDING_CAUSAL,
};

#define MOST_SPATIAL_AXES 3

/* How the window of a convolution moves along the depth, the height and the width. One with fewer
 * axes has the last of those. All is unknown if the padding is. */
struct sliding {
    uint8_t padding; /* an enum padding */
    uint16_t strides[MOST_SPATIAL_AXES];
    uint16_t dilations[MOST_SPATIAL_AXES];
};

struct convention {
    enum framework framework;
    enum layer_op op;
    struct axes kernel; /* also of a recurrent kernel and of a table */
    struct axes bias;   /* none if it is a plain vector */
    const char *gates;  /* their order along AXIS_GATES; or NULL */
};

/* Never NULL: what is not in the table has no axes. */
const struct convention *convention_of(enum framework framework, enum layer_op op);

/* The axes that a pattern gives a tensor of that rank; none if it does not fit. */
struct axes axes_fit(struct axes pattern, int rank);

/* For a tensor with one number for each output of such an op, whatever axes of size 1 it has. */
struct axes axes_of_vector(enum layer_op op, struct shape shape);

/* The axes of a weight that is stored by the convention. */
struct axes axes_by_convention(const struct convention *convention, enum use_kind kind,
                               struct shape shape);

/* The axes of one factor of an einsum with two, if that is a dense kernel. */
struct axes axes_of_equation(struct span equation, size_t factor);

/* The endings of the names under which PyTorch keeps a kernel that is normalized when it is used.
 */
struct makings {
    const char *kernel;
    const char *vectors[2]; /* the g of a weight normalization, or the u and v of a spectral one */
    bool is_masked;         /* by its one vector, which has a number for each of the kernel's */
};

/* It ends in one without a kernel. */
extern const struct makings pytorch_makings[];

/* The recurrent op whose recurrent kernel has so many inputs and outputs, or LAYER_UNKNOWN. */
enum layer_op recurrent_op_of(int64_t inputs, int64_t outputs);

static inline bool op_is_recurrent(enum layer_op op)
{
    return op == LAYER_LSTM || op == LAYER_GRU || op == LAYER_RNN;
}

static inline bool op_is_convolution(enum layer_op op)
{
    return op == LAYER_CONV || op == LAYER_DEPTHWISE_CONV || op == LAYER_CONV_TRANSPOSE;
}

static inline bool op_has_kernel(enum layer_op op)
{
    return op == LAYER_DENSE || op_is_convolution(op) || op == LAYER_EMBEDDING ||
           op_is_recurrent(op) || op == LAYER_ATTENTION;
}

static inline bool kind_is_matrix(enum use_kind kind)
{
    return kind == USE_KERNEL || kind == USE_RECURRENT_KERNEL || kind == USE_TABLE;
}

static inline bool kind_is_bias(enum use_kind kind)
{
    return kind == USE_BIAS || kind == USE_RECURRENT_BIAS;
}

static inline bool kind_is_vector(enum use_kind kind)
{
    return kind >= USE_BIAS && kind <= USE_VARIANCE;
}

/* The words of uses.tsv. What is not known is "-". */
const char *layer_op_name(enum layer_op op);
const char *use_kind_name(enum use_kind kind);
void axes_print(struct buffer *out, struct axes axes);
