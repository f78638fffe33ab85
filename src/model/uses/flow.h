/* Finds the layers in a trace, and what each constant and variable is to them.
 *
 * A step is either data, which depends on the values that the model is given, or fixed. Where data
 * meets a fixed value that may have been learned, the op and what led up to it tell that value's
 * purpose. The purpose is then carried back, through casts, reshapes and the arithmetic of a
 * normalization, to the tensors that the value was made from. */
#pragma once

#include "model/graph/dialect.h"
#include "model/graph/walk.h"
#include "model/model.h"

#define NO_AXIS (-1)

/* How far through a layer data has come. */
enum stage {
    STAGE_NONE,
    STAGE_LINEAR, /* it has been through a kernel, and has no bias yet */
    STAGE_BIASED,
    STAGE_CENTERED,   /* a vector has been taken from it, which may be a mean */
    STAGE_MULTIPLIED, /* by a vector, which a shift may follow */
    STAGE_STATISTIC,  /* it is a mean, perhaps of squares */
    STAGE_DEVIATION,  /* it is the root of such a mean, or the reciprocal of that root */
    STAGE_NORMALIZED,
    STAGE_SCALED,
    STAGE_SHIFTED,
};

/* What a fixed value is to a batch normalization that is spelled out as arithmetic. */
enum term {
    TERM_NONE,
    TERM_FACTOR, /* scale / sqrt(variance + epsilon) */
    TERM_OFFSET, /* shift - mean * factor, or its second part */
};

/* Whatever is zero is not known. */
struct purpose {
    uint32_t layer; /* 0 for none */
    enum layer_op op;
    enum use_kind kind;
    enum term term;
    struct axes axes;
    uint8_t slot;     /* how many weights of its kind the op takes before it */
    bool is_disputed; /* it serves as several kinds */
    bool is_shared;   /* it serves several layers */
    bool is_joined;   /* its parts are put together anew on the way, perhaps in another order */
};

struct flow_step {
    enum action action;
    uint8_t data; /* the input that an op hands on or works on */
    bool is_live; /* an output or an effect depends on it */
    bool is_data;
    bool gives_scales;

    /* Of data. */
    enum stage stage;
    uint32_t layer; /* that it is a part of, or 0 */
    uint32_t state; /* the step that carries it over from an earlier turn of a recurrence, or 0 */
    uint32_t product_count; /* of such a step: how many kernels it goes through */
    bool has_state;         /* it is joined from a state and something else */
    bool is_over_batch;     /* a statistic that takes in the first axis */
    const char *activation; /* that is fused into its op, or NULL */

    /* Of a fixed value. */
    uint32_t leaf; /* the first constant or variable in it that may have been learned, or 0 */
    bool has_root; /* of something that may have been learned */
    int8_t new_axes[MOST_NAMED_AXES]; /* where each axis of its input has gone; or NO_AXIS */
    struct shape shape;
    struct purpose purpose;
    const struct tensor *tensor; /* of a leaf, if that is among the model's */
};

struct flow_layer {
    uint32_t step; /* its first */
    enum layer_op op;
    const struct convention *convention;
    uint64_t outputs;     /* of its kernel; 0 if that is not known */
    uint32_t kernel;      /* the leaf of its kernel, or 0 */
    uint32_t scale;       /* the fixed value that a norm is scaled by, or 0 */
    uint32_t state;       /* that its kernel takes, or 0 */
    uint32_t partner;     /* the layer to whose result it adds that of its state, or 0 */
    uint32_t first_claim; /* of those that its op makes */
    bool takes_state;     /* joined with its input */
};

/* What a layer says of a fixed value that it takes. */
struct claim {
    uint32_t step;
    struct purpose purpose;
};

/* A failure is left in the reader. */
struct flow {
    const struct trace *trace;
    const struct tensor_set *tensors;
    const struct tensor_label *labels;
    struct node_reader nodes;
    struct flow_step *steps;
    const struct operation **translated; /* by vertex, since a function may be inlined often */
    struct buffer layers;                /* the first is none */
    struct buffer claims;
};

/* Free it whether or not this succeeds. */
bool flow_find(struct flow *flow, const struct trace *trace, const struct model *model,
               struct error *error);
void flow_free(struct flow *flow);

static inline struct flow_layer *flow_layer_at(const struct flow *flow, uint32_t number)
{
    return &BUFFER_ITEMS(&flow->layers, struct flow_layer)[number];
}

/* The layer itself, or the recurrent one that it is a part of. */
static inline uint32_t whole_layer(const struct flow *flow, uint32_t number)
{
    uint32_t partner = flow_layer_at(flow, number)->partner;
    return partner ? partner : number;
}

/* An LSTM's state is a product, and a GRU's a sum. */
static inline bool is_unrolled_state(const struct flow_step *state)
{
    return state->action == ACTION_MULTIPLY || state->action == ACTION_ADD;
}

/* The number of the step behind an input; 0 if there is no such input. */
static inline uint32_t flow_input(const struct flow *flow, uint32_t step, size_t input)
{
    const struct step *user = &flow->trace->steps[step];
    return input < user->input_count ? user->inputs[input].step : 0;
}

/* Whether an input is data. The scales that a quantizer gives besides are not. */
static inline bool takes_data(const struct flow *flow, uint32_t step, size_t input)
{
    const struct flow_step *from = &flow->steps[flow_input(flow, step, input)];
    return from->is_data && !(from->gives_scales && flow->trace->steps[step].inputs[input].index);
}

/* Whether it is fixed, may have been learned, and is more than one number. */
bool is_weighty(const struct flow *flow, uint32_t number);

/* Whether it is a constant whose numbers, as far as they are looked at, are all 1. */
bool holds_ones(struct flow *flow, uint32_t number);

/* False unless it is a constant with one number, perhaps cast or dequantized. */
bool read_single_number(struct flow *flow, uint32_t number, double *value);

/* What a step that is an op does, with its attributes read. */
struct operation flow_operation(struct flow *flow, uint32_t number);

/* The operation's numbers, from its attributes or from a constant. */
struct integers numbers_of(struct flow *flow, uint32_t number, const struct operation *operation);

/* fixed.c: notes the shape of a leaf or of a fixed op, and what it is made from. */
void follow_leaf(struct flow *flow, uint32_t number);
void follow_fixed(struct flow *flow, uint32_t number, const struct operation *operation);

/* layers.c: follows an op on data. */
void follow_data(struct flow *flow, uint32_t number, const struct operation *operation);

/* settle.c: decides which layers are recurrent, and which steps belong to a normalization. */
void settle_layers(struct flow *flow);

/* purposes.c: carries the claims back to the leaves. */
void carry_purposes_back(struct flow *flow);

/* Adds what a later use says to what is known. */
void purpose_merge(struct purpose *known, struct purpose other);
