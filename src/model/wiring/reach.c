/* What comes right before a layer, and so may be merged with it by a converter. */
#include "model/wiring.h"

#define MOST_FOLLOWED 64 /* nodes, after which one layer is taken to feed the other */

static bool may_reach(const struct wiring *wiring, uint32_t from, const struct wired_node *to,
                      int *followed)
{
    if (to->is_open)
        return true;
    for (size_t i = 0; i < to->input_count; i++) {
        const struct wired_node *input = &wiring->nodes[to->inputs[i]];
        if (++*followed > MOST_FOLLOWED)
            return true;
        if (input->activates)
            continue;
        if (input->layer == from)
            return true;
        if (!input->has_kernel && may_reach(wiring, from, input, followed))
            return true;
    }
    return false;
}

bool layer_may_feed(const struct wiring *wiring, uint32_t from, uint32_t to)
{
    int followed = 0;
    if (!wiring->layers[from].node || !wiring->layers[to].node)
        return true;
    return may_reach(wiring, from, &wiring->nodes[wiring->layers[to].node], &followed);
}

bool node_merges(const struct wired_node *node)
{
    for (size_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] != node->inputs[0])
            return true;
    return false;
}

enum forerunner forerunner_of(const struct wiring *wiring, uint32_t node)
{
    const struct wired_node *at = &wiring->nodes[node];
    for (int followed = 0; followed < MOST_FOLLOWED && at->input_count && !node_merges(at);
         followed++) {
        at = &wiring->nodes[at->inputs[0]];
        if (at->activates)
            return FORERUNNER_ACTIVATION;
        if (at->has_kernel)
            return FORERUNNER_KERNEL;
    }
    return FORERUNNER_UNKNOWN;
}
