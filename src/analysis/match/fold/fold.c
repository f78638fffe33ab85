#include "analysis/match/fold/fold.h"

struct folding folding_begin(struct model_side *from, struct model_side *to)
{
    struct folding folding = {.work = from->work, .from = from, .to = to};
    vector_groups_init(&folding.groups, from);
    return folding;
}

size_t channel_choices(const struct weight *kernel, struct channels *choices)
{
    size_t count = 0;
    uint64_t stride = kernel->elements;
    for (int axis = 0; axis < kernel->rank; axis++) {
        stride /= kernel->dims[axis];
        choices[count++] = (struct channels){.stride = stride, .count = kernel->dims[axis]};
    }
    /* A depthwise kernel [H,W,C,M] has C*M outputs, and attention has heads times their width. */
    if (kernel->rank >= 2 && kernel->tensor && kernel->tensor->shape.rank > 2)
        choices[count++] = (struct channels){
            .stride = 1, .count = kernel->dims[kernel->rank - 2] * kernel->dims[kernel->rank - 1]};
    bool has_axis_of_one =
        kernel->tensor ? kernel->rank < kernel->tensor->shape.rank : kernel->rank == 0;
    if (has_axis_of_one)
        choices[count++] = (struct channels){.stride = 1, .count = 1};
    return count;
}

bool may_be_kernel(const struct weight *weight, const struct model_side *to)
{
    return weight->is_weight && !weight->fault && weight->elements &&
           weight->tensor->shape.rank >= 2 && index_has_size(&to->index, weight->elements);
}

bool may_merge(const struct folding *folding, const struct weight *kernel, enum place place,
               struct norm norm)
{
    const struct wiring *wiring = folding->from->hints.wiring;
    uint32_t norm_layer = norm_anchor(norm)->weight->hints.site.layer;
    if (place <= BEFORE)
        return layer_may_feed(wiring, norm_layer, kernel->hints.site.layer);
    return layer_may_feed(wiring, kernel->hints.site.layer, norm_layer);
}
