/* The epsilon of each normalization in a graph: an attribute, or the number added under a root. */
#include "model/wiring/draft.h"

/* 0 unless the step adds a single number to something. */
static double number_added(struct flow *flow, uint32_t sum)
{
    double number = 0;
    for (size_t i = 0; flow->steps[sum].action == ACTION_ADD && i < 2; i++)
        if (read_single_number(flow, flow_input(flow, sum, i), &number))
            break;
    return number;
}

void find_epsilons(struct flow *flow, struct wired_layer *layers)
{
    for (uint32_t i = 1; i < flow->trace->count; i++) {
        const struct flow_step *step = &flow->steps[i];
        uint32_t layer = step->is_data ? step->layer : step->purpose.layer;
        if (layer && step->action == ACTION_LAYER)
            layers[layer].epsilon = flow_operation(flow, i).epsilon;
        else if (layer && step->action == ACTION_ROOT)
            layers[layer].epsilon = number_added(flow, flow_input(flow, i, 0));
    }
}
