/* What an op does, in terms that all formats share. It says just enough to tell what the weights
 * are for, and to draw a model. */
#pragma once

#include "model/conventions.h"

enum action {
    ACTION_OTHER,
    ACTION_LAYER,   /* it takes weights at fixed inputs */
    ACTION_PRODUCT, /* of two matrices, either of which may be a kernel */
    ACTION_LOOKUP,  /* takes the rows of `data` that `second` numbers */
    ACTION_MEASURE, /* its result depends on shapes alone */

    /* These hand on the values of `data`. Their other inputs only say how. */
    ACTION_KEEP, /* perhaps in another type, or quantized */
    ACTION_RESHAPE,
    ACTION_EXPAND,
    ACTION_SQUEEZE,
    ACTION_TRANSPOSE,
    ACTION_SLICE, /* the rank stays */
    ACTION_PICK,  /* a slice that drops an axis */
    ACTION_MOVE,  /* pads, repeats or reverses them, or takes them out of a list */

    /* These compute from `data` alone. */
    ACTION_POOL, /* or resizes */
    ACTION_MEAN,
    ACTION_SUM, /* along some axes */
    ACTION_ACTIVATION,
    ACTION_SIGMOID,
    ACTION_TANH,
    ACTION_SOFTMAX,
    ACTION_ERF,
    ACTION_ROOT, /* the square root, or its reciprocal */
    ACTION_RECIPROCAL,
    ACTION_NEGATE,

    /* These compute from all their inputs. */
    ACTION_JOIN,
    ACTION_STORE, /* into a list, or as the result of either branch */
    ACTION_ADD,
    ACTION_SUBTRACT,
    ACTION_MULTIPLY,
    ACTION_DIVIDE,
    ACTION_MAXIMUM,
    ACTION_ARITHMETIC, /* any other that goes element by element */
};

static inline bool action_hands_on(enum action action)
{
    return action >= ACTION_KEEP && action <= ACTION_MOVE;
}

/* It changes the shape, and keeps every value. */
static inline bool action_rearranges(enum action action)
{
    return action >= ACTION_RESHAPE && action <= ACTION_TRANSPOSE;
}

static inline bool action_has_settings(enum action action)
{
    return action >= ACTION_KEEP && action <= ACTION_NEGATE;
}

static inline bool action_activates(enum action action)
{
    return (action >= ACTION_ACTIVATION && action <= ACTION_ERF) || action == ACTION_MAXIMUM;
}

#define MOST_INTEGERS 8
#define MOST_WEIGHT_INPUTS 36

/* A few numbers, such as axes or a shape. */
struct integers {
    int64_t items[MOST_INTEGERS];
    uint8_t count;
    bool is_known;
};

static inline void integers_add(struct integers *integers, int64_t value)
{
    integers->is_known = integers->count < MOST_INTEGERS;
    if (integers->is_known)
        integers->items[integers->count++] = value;
}

struct operation {
    enum action action;
    uint8_t data;   /* the input with the values that it works on */
    uint8_t second; /* the other factor of a product, or the indexes of a lookup */

    enum layer_op op;
    enum framework framework;          /* whose convention its weights follow */
    uint8_t kinds[MOST_WEIGHT_INPUTS]; /* an enum use_kind, by input */
    struct axes data_axes;             /* of a product: if `data` is the kernel */
    struct axes kernel_axes;           /* of any other kernel; none if the convention tells */
    bool is_grouped;                   /* a convolution that treats its channels in groups */
    bool uses_own_statistics;          /* a batch normalization as in training */
    bool gives_scales;                 /* its outputs after the first describe that one */
    bool has_channels_first;           /* a convolution, against its framework's convention */
    bool left_gives_columns;           /* a product whose last axis is from `data`, not `second` */
    bool reverses;                     /* a sequence, or a recurrent layer that reads one so */
    bool attends;                      /* it takes queries, keys and values, in that order */
    bool resets_after;                 /* a GRU that resets the result of its recurrent kernel */
    bool has_factors;                  /* a product that multiplies by the next two */
    struct sliding sliding;            /* of a convolution */
    float product_factor;
    float bias_factor;
    float epsilon;          /* of a normalization */
    const char *activation; /* that is fused into it; or NULL */

    /* The axes, the order or the shape that it works with. Unless they are known, the input
     * after `data` and `second` has them. */
    struct integers numbers;
    int64_t part_count; /* of a slice that splits its input evenly; or 0 */
};

/* Members of an operation: a layer, and the kinds of weight at its inputs. */
#define A_LAYER(layer_op, whose, ...)                                                              \
    .action = ACTION_LAYER, .op = (layer_op), .framework = (whose), .kinds = {__VA_ARGS__}

/* Members of an operation: the inputs that hold the left and the right matrix. */
#define A_PRODUCT(left, right)                                                                     \
    .action = ACTION_PRODUCT, .data = (left), .second = (right),                                   \
    .data_axes = AXES(AXIS_OUT, AXIS_IN), .kernel_axes = AXES(AXIS_IN, AXIS_OUT)

/* For a product that transposes either matrix first. */
void operation_transpose(struct operation *product, bool left, bool right);

/* For a product that an einsum with that equation computes. */
void operation_set_equation(struct operation *product, struct span equation);

/* A format lists its ops in an array that ends in a rule without names. */
struct op_rule {
    const char *names; /* with spaces between */
    struct operation operation;
};

/* Never NULL. */
const struct operation *operation_named(const struct op_rule *rules, struct span name);
