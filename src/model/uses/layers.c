/* Follows data forward, and finds the layers that it goes through: those that are one op, and those
 * that are spelled out as arithmetic. */
#include "model/uses/flow.h"

/* The number of a new layer. If memory runs out it is that of none, which the flow notices. */
static uint32_t add_layer(struct flow *flow, uint32_t step, enum layer_op op)
{
    struct flow_layer layer = {.step = step,
                               .op = op,
                               .convention = convention_of(FRAMEWORK_UNKNOWN, op),
                               .first_claim = (uint32_t)BUFFER_COUNT(&flow->claims, struct claim)};
    BUFFER_PUSH(&flow->layers, layer);
    return flow->layers.failed ? 0 : (uint32_t)BUFFER_COUNT(&flow->layers, struct flow_layer) - 1;
}

static void claim(struct flow *flow, uint32_t step, struct purpose purpose)
{
    if (purpose.kind == USE_SCALE)
        flow_layer_at(flow, purpose.layer)->scale = step;
    struct claim made = {.step = step, .purpose = purpose};
    BUFFER_PUSH(&flow->claims, made);
}

static void enter(struct flow_step *step, uint32_t layer, enum stage stage)
{
    step->layer = layer;
    step->stage = stage;
}

/* Changes the kind of what the layer's own op has claimed. */
static void reclaim(struct flow *flow, uint32_t layer, enum use_kind kind)
{
    struct claim *claims = BUFFER_ITEMS(&flow->claims, struct claim);
    size_t count = BUFFER_COUNT(&flow->claims, struct claim);
    for (size_t i = flow_layer_at(flow, layer)->first_claim;
         i < count && claims[i].purpose.layer == layer; i++)
        claims[i].purpose.kind = kind;
}

/* Layers that are one op. */

static uint64_t count_outputs(struct shape shape, struct axes axes)
{
    bool multiplies = has_axis(axes, AXIS_MULTIPLIER);
    uint64_t outputs = axes.count > 0;
    for (size_t i = 0; i < axes.count; i++) {
        bool counts = axes.of[i] == AXIS_OUT || axes.of[i] == AXIS_MULTIPLIER ||
                      (multiplies && axes.of[i] == AXIS_IN);
        if (counts &&
            (shape.dims[i] < 0 || !multiply_fits(outputs, (uint64_t)shape.dims[i], &outputs)))
            return 0;
    }
    return outputs;
}

/* The purpose's axes are still a pattern. */
static void claim_matrix(struct flow *flow, uint32_t matrix, struct purpose purpose)
{
    struct flow_layer *layer = flow_layer_at(flow, purpose.layer);
    struct shape shape = flow->steps[matrix].shape;
    purpose.axes = axes_fit(purpose.axes, shape.rank);
    if (!layer->kernel) {
        layer->kernel = flow->steps[matrix].leaf;
        layer->outputs = count_outputs(shape, purpose.axes);
    }
    claim(flow, matrix, purpose);
}

/* Returns a bit for each kind of weight that the op is given. */
static unsigned claim_inputs(struct flow *flow, uint32_t step, const struct operation *operation)
{
    uint32_t layer = flow->steps[step].layer;
    const struct convention *convention = flow_layer_at(flow, layer)->convention;
    struct axes pattern =
        operation->kernel_axes.count ? operation->kernel_axes : convention->kernel;
    uint8_t slots[USE_OPERAND] = {0};
    unsigned kinds = 0;
    for (size_t i = 0; i < MIN(flow->trace->steps[step].input_count, MOST_WEIGHT_INPUTS); i++) {
        uint32_t input = flow_input(flow, step, i);
        enum use_kind kind = operation->kinds[i];
        struct purpose purpose = {.layer = layer, .kind = kind, .slot = slots[kind]++};
        if (!kind || !flow->steps[input].leaf)
            continue;
        kinds |= 1U << kind;
        if (kind_is_matrix(kind)) {
            purpose.axes = pattern;
            claim_matrix(flow, input, purpose);
        } else {
            claim(flow, input, purpose);
        }
    }
    return kinds;
}

static enum stage stage_after_kernel(const struct operation *operation, unsigned kinds)
{
    if (operation->activation)
        return STAGE_NONE;
    return kinds & 1U << USE_BIAS ? STAGE_BIASED : STAGE_LINEAR;
}

/* A group for each channel leaves the kernel one input. */
static bool is_depthwise(const struct flow *flow, uint32_t step, const struct operation *conv)
{
    const uint8_t *kind = memchr(conv->kinds, USE_KERNEL, sizeof conv->kinds);
    if (conv->op != LAYER_CONV || !conv->is_grouped || !kind)
        return false;
    struct shape shape = flow->steps[flow_input(flow, step, (size_t)(kind - conv->kinds))].shape;
    return shape.rank > 2 && shape.dims[1] == 1;
}

static void follow_layer(struct flow *flow, uint32_t number, const struct operation *operation)
{
    struct flow_step *step = &flow->steps[number];
    enum layer_op op = is_depthwise(flow, number, operation) ? LAYER_DEPTHWISE_CONV : operation->op;
    step->layer = add_layer(flow, number, op);
    struct flow_layer *layer = flow_layer_at(flow, step->layer);
    layer->convention = convention_of(operation->framework, op);
    unsigned kinds = claim_inputs(flow, number, operation);
    if (op == LAYER_DENSE || op_is_convolution(op)) {
        step->stage = stage_after_kernel(operation, kinds);
    } else if (op == LAYER_NORM || operation->uses_own_statistics) {
        layer->op = kinds ? op : LAYER_NORM;
        step->stage = kinds ? STAGE_SHIFTED : STAGE_NORMALIZED;
    }
}

static void follow_product(struct flow *flow, uint32_t number, const struct operation *product)
{
    struct flow_step *step = &flow->steps[number];
    bool is_on_left = !takes_data(flow, number, product->data);
    uint32_t kernel = flow_input(flow, number, is_on_left ? product->data : product->second);
    const struct flow_step *input =
        &flow->steps[flow_input(flow, number, is_on_left ? product->second : product->data)];
    struct axes pattern = is_on_left ? product->data_axes : product->kernel_axes;
    int rank = flow->steps[kernel].shape.rank;
    if (!flow->steps[kernel].leaf)
        return;
    if (!pattern.count || (rank != RANK_UNKNOWN && rank != pattern.count)) {
        step->layer = add_layer(flow, number, LAYER_OTHER);
        claim(flow, kernel, (struct purpose){.layer = step->layer});
        return;
    }
    step->layer = add_layer(flow, number, LAYER_DENSE);
    claim_matrix(flow, kernel,
                 (struct purpose){.layer = step->layer, .kind = USE_KERNEL, .axes = pattern});
    step->stage = stage_after_kernel(product, claim_inputs(flow, number, product));
    flow_layer_at(flow, step->layer)->state = input->state;
    flow_layer_at(flow, step->layer)->takes_state = input->has_state;
    flow->steps[input->state].product_count++;
}

static void follow_lookup(struct flow *flow, uint32_t number, const struct operation *lookup)
{
    flow->steps[number].layer = add_layer(flow, number, LAYER_EMBEDDING);
    struct purpose table = {
        .layer = flow->steps[number].layer, .kind = USE_TABLE, .axes = AXES(AXIS_IN, AXIS_OUT)};
    claim_matrix(flow, flow_input(flow, number, lookup->data), table);
}

/* Layers that are arithmetic. */

static void carry_on(struct flow_step *step, const struct flow_step *from)
{
    enter(step, from->stage ? from->layer : 0, from->stage);
    step->state = from->state;
    step->is_over_batch = from->is_over_batch;
}

/* It goes by the tensor as it is stored, since a vector is often reshaped to fit the data. */
static bool is_vector(const struct flow *flow, uint32_t fixed)
{
    return is_weighty(flow, fixed) &&
           axes_of_vector(LAYER_OTHER, flow->steps[flow->steps[fixed].leaf].shape).count;
}

static bool fits_as_bias(const struct flow *flow, uint32_t fixed, const struct flow_layer *layer)
{
    const struct flow_step *bias = &flow->steps[fixed];
    uint64_t elements;
    if (!bias->leaf || bias->has_root)
        return false;
    if (layer->outputs && shape_elements(bias->shape, &elements))
        return elements == layer->outputs;
    return is_weighty(flow, fixed) &&
           axes_of_vector(LAYER_GRU, flow->steps[bias->leaf].shape).count;
}

static bool fits_as_shift(const struct flow *flow, uint32_t fixed, const struct flow_layer *layer)
{
    struct shape shape = flow->steps[fixed].shape;
    return is_vector(flow, fixed) || (is_weighty(flow, fixed) && shape.rank != RANK_UNKNOWN &&
                                      shape_equal(shape, flow->steps[layer->scale].shape));
}

static bool is_in_norm(const struct flow_step *step)
{
    return step->stage == STAGE_NORMALIZED || step->stage == STAGE_SCALED;
}

/* Arithmetic that data does with one fixed value. */
struct meeting {
    uint32_t number;
    struct flow_step *step;
    const struct flow_step *data;
    uint32_t fixed;
    bool data_is_first;
};

static void join_layer(struct flow *flow, struct meeting meeting, enum stage stage,
                       struct purpose purpose)
{
    purpose.layer = meeting.data->layer;
    claim(flow, meeting.fixed, purpose);
    enter(meeting.step, purpose.layer, stage);
}

static void start_layer(struct flow *flow, struct meeting meeting, enum stage stage)
{
    enter(meeting.step, add_layer(flow, meeting.number, LAYER_OTHER), stage);
    claim(flow, meeting.fixed, (struct purpose){.layer = meeting.step->layer});
}

static void follow_sum(struct flow *flow, struct meeting meeting)
{
    const struct flow_step *data = meeting.data;
    bool subtracts = meeting.step->action == ACTION_SUBTRACT && meeting.data_is_first;
    bool adds = meeting.step->action == ACTION_ADD;
    bool takes_vector = is_vector(flow, meeting.fixed);
    if (adds && data->stage == STAGE_LINEAR &&
        fits_as_bias(flow, meeting.fixed, flow_layer_at(flow, data->layer))) {
        join_layer(flow, meeting, STAGE_BIASED, (struct purpose){.kind = USE_BIAS});
    } else if (takes_vector && is_in_norm(data) && flow->steps[meeting.fixed].has_root) {
        join_layer(flow, meeting, STAGE_SHIFTED, (struct purpose){.term = TERM_OFFSET});
    } else if (is_in_norm(data) && !subtracts &&
               fits_as_shift(flow, meeting.fixed, flow_layer_at(flow, data->layer))) {
        join_layer(flow, meeting, STAGE_SHIFTED, (struct purpose){.kind = USE_SHIFT});
    } else if (takes_vector && adds && data->stage == STAGE_MULTIPLIED) {
        reclaim(flow, data->layer, USE_SCALE);
        join_layer(flow, meeting, STAGE_SHIFTED, (struct purpose){.kind = USE_SHIFT});
    } else if (is_weighty(flow, meeting.fixed)) {
        start_layer(flow, meeting, takes_vector && subtracts ? STAGE_CENTERED : STAGE_NONE);
    } else if (data->stage == STAGE_STATISTIC || data->stage == STAGE_DEVIATION) {
        carry_on(meeting.step, data);
    }
}

static void follow_stored_deviation(struct flow *flow, struct meeting meeting)
{
    uint32_t layer = meeting.data->layer;
    if (meeting.data->stage == STAGE_CENTERED)
        reclaim(flow, layer, USE_MEAN);
    else
        layer = add_layer(flow, meeting.number, LAYER_BATCH_NORM);
    flow_layer_at(flow, layer)->op = LAYER_BATCH_NORM;
    claim(flow, meeting.fixed, (struct purpose){.layer = layer, .term = TERM_FACTOR});
    enter(meeting.step, layer, STAGE_NORMALIZED);
}

static void follow_scaling(struct flow *flow, struct meeting meeting)
{
    const struct flow_step *data = meeting.data;
    struct flow_layer *layer = flow_layer_at(flow, data->layer);
    bool scales = meeting.step->action == ACTION_MULTIPLY && is_vector(flow, meeting.fixed);
    if (meeting.step->action == ACTION_DIVIDE && meeting.data_is_first &&
        data->action == ACTION_SUM) {
        meeting.step->stage = STAGE_STATISTIC;
    } else if (!is_weighty(flow, meeting.fixed)) {
        carry_on(meeting.step, data);
    } else if (is_vector(flow, meeting.fixed) && flow->steps[meeting.fixed].has_root) {
        follow_stored_deviation(flow, meeting);
    } else if (meeting.step->action == ACTION_MULTIPLY && data->stage == STAGE_DEVIATION) {
        join_layer(flow, meeting, STAGE_DEVIATION, (struct purpose){.kind = USE_SCALE});
    } else if (scales && data->stage == STAGE_NORMALIZED) {
        join_layer(flow, meeting, STAGE_SCALED, (struct purpose){.kind = USE_SCALE});
    } else if (scales && data->stage == STAGE_SHIFTED && holds_ones(flow, layer->scale)) {
        /* Exporters make a group or layer normalization of a plainer one, and its weights follow.
         */
        layer->op = LAYER_NORM;
        reclaim(flow, data->layer, USE_OPERAND);
        join_layer(flow, meeting, STAGE_SCALED, (struct purpose){.kind = USE_SCALE});
    } else {
        start_layer(flow, meeting, scales ? STAGE_MULTIPLIED : STAGE_NONE);
    }
}

/* 2 if a loop carries it, 1 if it only looks like what an unrolled cell hands on, and else 0. */
static int state_strength(const struct flow *flow, const struct flow_step *step)
{
    uint32_t state = flow_layer_at(flow, step->layer)->state;
    return !state ? 0 : is_unrolled_state(&flow->steps[state]) ? 1 : 2;
}

static bool is_from_kernel(const struct flow *flow, const struct flow_step *step)
{
    return (step->stage == STAGE_LINEAR || step->stage == STAGE_BIASED) &&
           flow_layer_at(flow, step->layer)->op == LAYER_DENSE;
}

static bool multiplies(const struct flow *flow, const struct flow_step *step, enum action factor)
{
    uint32_t number = (uint32_t)(step - flow->steps);
    return step->action == ACTION_MULTIPLY &&
           (flow->steps[flow_input(flow, number, 0)].action == factor ||
            flow->steps[flow_input(flow, number, 1)].action == factor);
}

/* A recurrent cell adds what one kernel makes of its input to what another makes of its state. */
static void follow_sum_of_data(struct flow *flow, struct flow_step *step, const struct flow_step *a,
                               const struct flow_step *b)
{
    int order = ORDER(state_strength(flow, a), state_strength(flow, b));
    const struct flow_step *of_input = order < 0 ? a : b;
    const struct flow_step *of_state = order < 0 ? b : a;
    if (step->action == ACTION_ADD && order && is_from_kernel(flow, a) && is_from_kernel(flow, b)) {
        flow_layer_at(flow, of_state->layer)->partner = of_input->layer;
        enter(step, of_input->layer, of_input->stage);
    } else if (a->layer && a->layer == b->layer && a->stage >= STAGE_NORMALIZED) {
        enter(step, a->layer, STAGE_SHIFTED);
    } else if (step->action == ACTION_SUBTRACT && a->stage == STAGE_STATISTIC) {
        carry_on(step, a);
    } else if (multiplies(flow, a, ACTION_SIGMOID) && multiplies(flow, b, ACTION_TANH)) {
        step->state = (uint32_t)(step - flow->steps);
    }
}

static void follow_product_of_data(struct flow *flow, uint32_t number, const struct flow_step *a,
                                   const struct flow_step *b)
{
    struct flow_step *step = &flow->steps[number];
    if (b->stage == STAGE_DEVIATION ||
        (a->stage == STAGE_DEVIATION && step->action == ACTION_MULTIPLY))
        enter(step, b->stage == STAGE_DEVIATION ? b->layer : a->layer, STAGE_NORMALIZED);
    else if (step->action == ACTION_DIVIDE && a->action == ACTION_SUM)
        step->stage = STAGE_STATISTIC;
    else if (a->action == ACTION_SIGMOID && b->action == ACTION_TANH)
        step->state = number;
    else if (a->action == ACTION_SIGMOID && step->action == ACTION_MULTIPLY)
        step->state = b->state; /* a GRU may reset its state before the kernel takes it */
}

static void follow_arithmetic(struct flow *flow, uint32_t number, const struct operation *operation)
{
    struct flow_step *step = &flow->steps[number];
    size_t second = operation->second ? operation->second : 1;
    uint32_t inputs[] = {flow_input(flow, number, 0), flow_input(flow, number, second)};
    bool scales = step->action == ACTION_MULTIPLY || step->action == ACTION_DIVIDE;
    bool data_is_first = takes_data(flow, number, 0);
    if (data_is_first && takes_data(flow, number, second)) {
        if (scales)
            follow_product_of_data(flow, number, &flow->steps[inputs[0]], &flow->steps[inputs[1]]);
        else
            follow_sum_of_data(flow, step, &flow->steps[inputs[0]], &flow->steps[inputs[1]]);
        return;
    }
    struct meeting meeting = {.number = number,
                              .step = step,
                              .data = &flow->steps[inputs[!data_is_first]],
                              .fixed = inputs[data_is_first],
                              .data_is_first = data_is_first};
    if (scales)
        follow_scaling(flow, meeting);
    else
        follow_sum(flow, meeting);
}

static void follow_mean(struct flow *flow, uint32_t number, const struct operation *mean)
{
    struct integers axes = numbers_of(flow, number, mean);
    flow->steps[number].stage = STAGE_STATISTIC;
    for (size_t i = 0; i < axes.count; i++)
        flow->steps[number].is_over_batch |= axes.items[i] == 0;
}

static void follow_rearrangement(struct flow *flow, struct flow_step *step,
                                 const struct operation *operation, const struct flow_step *from)
{
    struct flow_layer *layer = flow_layer_at(flow, from->layer);
    carry_on(step, from);
    if (step->action != ACTION_KEEP && !action_rearranges(step->action))
        step->state = 0;
    /* The cells of TF1 have one kernel for the input and the state together. */
    if (operation->part_count == 4 && is_from_kernel(flow, from) && layer->takes_state)
        layer->op = LAYER_LSTM;
}

static void claim_other_inputs(struct flow *flow, uint32_t number)
{
    struct flow_step *step = &flow->steps[number];
    for (size_t i = 0; i < flow->trace->steps[number].input_count; i++) {
        uint32_t input = flow_input(flow, number, i);
        step->has_state |= step->action == ACTION_JOIN && flow->steps[input].state;
        if (!is_weighty(flow, input))
            continue;
        if (action_has_settings(step->action)) {
            claim(flow, input, (struct purpose){.kind = USE_OPERAND});
        } else if (step->action != ACTION_OTHER && step->action != ACTION_STORE) {
            step->layer = step->layer ? step->layer : add_layer(flow, number, LAYER_OTHER);
            claim(flow, input, (struct purpose){.layer = step->layer});
        }
    }
}

void follow_data(struct flow *flow, uint32_t number, const struct operation *operation)
{
    const struct step *traced = &flow->trace->steps[number];
    struct flow_step *step = &flow->steps[number];
    const struct flow_step *from = &flow->steps[flow_input(flow, number, step->data)];
    enum action action = step->action;
    step->activation = operation->activation;
    if (action == ACTION_LAYER) {
        follow_layer(flow, number, operation);
    } else if (action == ACTION_PRODUCT) {
        follow_product(flow, number, operation);
    } else if (action == ACTION_LOOKUP) {
        follow_lookup(flow, number, operation);
    } else if (action >= ACTION_ADD && action <= ACTION_MAXIMUM) {
        follow_arithmetic(flow, number, operation);
    } else {
        claim_other_inputs(flow, number);
        if (action_hands_on(action))
            follow_rearrangement(flow, step, operation, from);
        else if (action == ACTION_MEAN)
            follow_mean(flow, number, operation);
        else if (action == ACTION_ROOT && from->stage == STAGE_STATISTIC)
            enter(step,
                  add_layer(flow, number, from->is_over_batch ? LAYER_BATCH_NORM : LAYER_NORM),
                  STAGE_DEVIATION);
        else if (action == ACTION_RECIPROCAL && from->stage == STAGE_DEVIATION)
            carry_on(step, from);
        else if (traced->vertex->kind == VERTEX_MERGE &&
                 traced->input_count < traced->vertex->data_count)
            step->state = number;
    }
    if (step->activation)
        step->stage = STAGE_NONE;
}
