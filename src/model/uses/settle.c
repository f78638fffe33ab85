/* What can be told of the layers only once the whole trace has been followed. */
#include "model/uses/flow.h"

/* A square kernel may also be one gate of several, which then share the state. */
static enum layer_op op_of_recurrence(const struct flow *flow, const struct flow_layer *of_state)
{
    struct shape kernel = flow->steps[of_state->kernel].shape;
    const struct flow_step *state = &flow->steps[of_state->state];
    if (kernel.rank != 2)
        return LAYER_UNKNOWN;
    int64_t size = MIN(kernel.dims[0], kernel.dims[1]);
    /* A converter may have cut the recurrent kernel into its gates, and not the other. */
    int64_t outputs = (int64_t)flow_layer_at(flow, of_state->partner)->outputs;
    enum layer_op op = recurrent_op_of(size, MAX(MAX(kernel.dims[0], kernel.dims[1]), outputs));
    if (is_unrolled_state(state))
        return op == (state->action == ACTION_ADD ? LAYER_GRU : LAYER_LSTM) ? op : LAYER_UNKNOWN;
    return op != LAYER_RNN || state->product_count == 1 ? op : LAYER_UNKNOWN;
}

static void settle_recurrences(struct flow *flow)
{
    for (uint32_t i = 1; i < BUFFER_COUNT(&flow->layers, struct flow_layer); i++) {
        struct flow_layer *layer = flow_layer_at(flow, i);
        enum layer_op op = layer->partner ? op_of_recurrence(flow, layer) : LAYER_UNKNOWN;
        if (op)
            flow_layer_at(flow, layer->partner)->op = op;
        else
            layer->partner = 0;
        /* It is a part of some cell, which may be any but an LSTM. */
        if (layer->op == LAYER_DENSE && layer->takes_state && flow->trace->steps[layer->step].depth)
            layer->op = LAYER_UNKNOWN;
    }
}

static bool is_statistic(const struct flow *flow, uint32_t number)
{
    return flow->steps[number].stage == STAGE_STATISTIC;
}

/* Whether an input of a step of a normalization only serves to find the mean or the variance. */
static bool finds_statistic(const struct flow *flow, uint32_t user, uint32_t input)
{
    enum action action = flow->steps[input].action;
    enum action used_by = flow->steps[user].action;
    uint32_t first = flow_input(flow, input, 0);
    uint32_t second = flow_input(flow, input, 1);
    if (is_statistic(flow, input) || (is_statistic(flow, user) && action == ACTION_SUM))
        return true;
    if (action == ACTION_NEGATE)
        return is_statistic(flow, first);
    if ((action == ACTION_SUBTRACT || action == ACTION_ARITHMETIC) && is_statistic(flow, second))
        return true;
    if (used_by == ACTION_SUM)
        return action == ACTION_MULTIPLY;
    return used_by == ACTION_MEAN &&
           (action == ACTION_ARITHMETIC || (action == ACTION_MULTIPLY && first == second));
}

static void gather_statistics(struct flow *flow)
{
    for (uint32_t i = (uint32_t)flow->trace->count; i-- > 1;) {
        uint32_t layer = flow->steps[i].layer;
        if (!layer || flow->steps[flow_layer_at(flow, layer)->step].action != ACTION_ROOT)
            continue;
        for (size_t n = 0; n < flow->trace->steps[i].input_count; n++) {
            uint32_t input = flow_input(flow, i, n);
            uint32_t own = flow->steps[input].layer;
            bool is_free = !own || flow_layer_at(flow, own)->op == LAYER_OTHER;
            if (takes_data(flow, i, n) && is_free && finds_statistic(flow, i, input))
                flow->steps[input].layer = layer;
        }
    }
}

void settle_layers(struct flow *flow)
{
    settle_recurrences(flow);
    gather_statistics(flow);
}
