/* Carries what the layers say of fixed values back to the constants and variables. */
#include "model/uses/flow.h"

static int weight_of(struct purpose purpose)
{
    if (purpose.kind == USE_OPERAND)
        return 1;
    if (purpose.kind || purpose.term || purpose.is_disputed)
        return op_is_recurrent(purpose.op) ? 4 : 3;
    return purpose.op ? 2 : 0;
}

static bool are_kinds(struct purpose a, struct purpose b, enum use_kind one, enum use_kind other)
{
    return (a.kind == one && b.kind == other) || (a.kind == other && b.kind == one);
}

/* A tied head is a table first of all, and Keras keeps both biases of a GRU in one tensor. */
void purpose_merge(struct purpose *known, struct purpose other)
{
    bool is_shared = known->is_shared || other.is_shared ||
                     (known->layer && other.layer && known->layer != other.layer);
    if (weight_of(other) != weight_of(*known)) {
        *known = weight_of(other) > weight_of(*known) ? other : *known;
    } else if (are_kinds(*known, other, USE_TABLE, USE_KERNEL)) {
        *known = other.kind == USE_TABLE ? other : *known;
    } else if (are_kinds(*known, other, USE_BIAS, USE_RECURRENT_BIAS)) {
        known->kind = USE_BIAS;
    } else if (other.kind != known->kind || other.is_disputed) {
        *known = (struct purpose){.is_disputed = true};
    } else if (other.layer < known->layer) {
        *known = other;
    }
    known->is_shared = is_shared;
}

/* Keeps an axis of size 1 that has a meaning, and gives up if a longer one has none. */
static struct axes axes_before(const struct flow_step *step, struct shape input, struct axes axes)
{
    static const struct axes none;
    if (axes.count != step->shape.rank || input.rank < 1 || input.rank > MOST_NAMED_AXES)
        return none;
    struct axes before = {.count = (uint8_t)input.rank};
    for (int i = 0; i < input.rank; i++) {
        if (step->new_axes[i] == NO_AXIS && input.dims[i] != 1)
            return none;
        before.of[i] = step->new_axes[i] == NO_AXIS ? AXIS_UNIT : axes.of[step->new_axes[i]];
    }
    return before;
}

static size_t count_weighty_inputs(const struct flow *flow, uint32_t number)
{
    size_t count = 0;
    for (size_t i = 0; i < flow->trace->steps[number].input_count; i++)
        count += is_weighty(flow, flow_input(flow, number, i));
    return count;
}

/* Whether its input is still the same weight: rearranged, or changed only by single numbers. */
static bool keeps_purpose(const struct flow_step *step, size_t weighty_count)
{
    enum action action = step->action;
    if (action_hands_on(action) || action == ACTION_JOIN || action == ACTION_STORE)
        return true;
    if (action == ACTION_ADD && kind_is_bias(step->purpose.kind))
        return true;
    return action >= ACTION_ADD && action <= ACTION_MAXIMUM && weighty_count == 1;
}

static struct purpose purpose_in_term(const struct flow_step *step, const struct flow_step *input)
{
    struct purpose purpose = step->purpose;
    bool is_sum = step->action == ACTION_ADD || step->action == ACTION_SUBTRACT;
    bool is_product = step->action == ACTION_MULTIPLY || step->action == ACTION_DIVIDE;
    if (input->has_root) {
        purpose.term = is_product ? TERM_FACTOR : purpose.term;
        return purpose;
    }
    if (step->action == ACTION_ROOT)
        purpose.kind = USE_VARIANCE;
    else if (purpose.term == TERM_OFFSET && (is_sum || is_product))
        purpose.kind = is_sum ? USE_SHIFT : USE_MEAN;
    else if (is_product)
        purpose.kind = USE_SCALE;
    purpose.term = TERM_NONE;
    return purpose;
}

/* An op that takes both biases in one vector may be given them joined. */
static bool joins_biases(const struct flow *flow, uint32_t number)
{
    const struct flow_step *step = &flow->steps[number];
    struct axes bias = flow_layer_at(flow, step->purpose.layer)->convention->bias;
    bool is_paired = memchr(bias.of, AXIS_PAIRED_GATES, bias.count) ||
                     memchr(bias.of, AXIS_PAIRED_OUT, bias.count);
    return is_paired && step->action == ACTION_JOIN && step->purpose.kind == USE_BIAS &&
           step->shape.rank == 1 && flow->trace->steps[number].input_count == 2;
}

static void carry_back(struct flow *flow, uint32_t number)
{
    const struct flow_step *step = &flow->steps[number];
    size_t weighty_count = count_weighty_inputs(flow, number);
    bool keeps = keeps_purpose(step, weighty_count) ||
                 (step->action == ACTION_NEGATE && step->purpose.kind == USE_MEAN);
    for (size_t i = 0; i < flow->trace->steps[number].input_count; i++) {
        uint32_t from = flow_input(flow, number, i);
        struct flow_step *input = &flow->steps[from];
        struct purpose purpose = step->purpose;
        if (!input->leaf || (weighty_count && !is_weighty(flow, from)))
            continue;
        if (action_has_settings(step->action) && i != step->data)
            purpose = (struct purpose){.kind = USE_OPERAND};
        else if (purpose.term)
            purpose = purpose_in_term(step, input);
        else if (keeps)
            purpose.axes = axes_before(step, input->shape, purpose.axes);
        else if (purpose.kind != USE_OPERAND)
            purpose = (struct purpose){.layer = purpose.layer, .op = purpose.op};
        if (!joins_biases(flow, number))
            purpose.is_joined |= step->action == ACTION_JOIN;
        else if (i == 1)
            purpose.kind = USE_RECURRENT_BIAS;
        purpose_merge(&input->purpose, purpose);
    }
}

static bool is_recurrent_part(const struct flow *flow, uint32_t layer)
{
    return flow_layer_at(flow, layer)->partner;
}

/* A claim is made before its layer is known to be recurrent, or a normalization. */
static struct purpose settled(const struct flow *flow, const struct claim *claim)
{
    struct purpose purpose = claim->purpose;
    if (is_recurrent_part(flow, purpose.layer) && purpose.kind)
        purpose.kind = purpose.kind == USE_KERNEL ? USE_RECURRENT_KERNEL : USE_RECURRENT_BIAS;
    purpose.layer = whole_layer(flow, purpose.layer);
    const struct flow_layer *layer = flow_layer_at(flow, purpose.layer);
    purpose.op = layer->op;
    if (layer->op == LAYER_EMBEDDING && kind_is_vector(purpose.kind))
        purpose.op = LAYER_NORM;
    if (layer->kernel && flow->steps[layer->step].action == ACTION_PRODUCT &&
        (layer->op == LAYER_LSTM || layer->op == LAYER_GRU))
        for (size_t i = 0; i < purpose.axes.count; i++)
            purpose.axes.of[i] = purpose.axes.of[i] == AXIS_OUT ? AXIS_GATES : purpose.axes.of[i];
    return purpose;
}

static void set_axes_of_vector(const struct flow *flow, struct flow_step *leaf)
{
    const struct convention *convention = flow_layer_at(flow, leaf->purpose.layer)->convention;
    leaf->purpose.axes = convention->op
                             ? axes_by_convention(convention, leaf->purpose.kind, leaf->shape)
                             : axes_of_vector(leaf->purpose.op, leaf->shape);
}

void carry_purposes_back(struct flow *flow)
{
    const struct claim *claims = BUFFER_ITEMS(&flow->claims, struct claim);
    for (size_t i = 0; i < BUFFER_COUNT(&flow->claims, struct claim); i++)
        purpose_merge(&flow->steps[claims[i].step].purpose, settled(flow, &claims[i]));
    for (uint32_t i = (uint32_t)flow->trace->count; i-- > 1;) {
        struct flow_step *step = &flow->steps[i];
        if (step->leaf == i && kind_is_vector(step->purpose.kind))
            set_axes_of_vector(flow, step);
        else if (step->leaf && step->leaf != i)
            carry_back(flow, i);
    }
}
