#include "analysis/match/fold/fold.h"

size_t channel_choices(const struct weight *kernel, struct channels *choices)
{
    size_t count = 0;
    uint64_t stride = kernel->elements;
    for (int axis = 0; axis < kernel->rank; axis++) {
        stride /= kernel->dims[axis];
        choices[count++] = (struct channels){stride, kernel->dims[axis]};
    }
    /* A depthwise kernel [H,W,C,M] has C*M outputs, and attention has heads times their width. */
    if (kernel->rank >= 2 && kernel->tensor && kernel->tensor->shape.rank > 2)
        choices[count++] =
            (struct channels){1, kernel->dims[kernel->rank - 2] * kernel->dims[kernel->rank - 1]};
    if (!kernel->tensor ? !kernel->rank : kernel->rank < kernel->tensor->shape.rank)
        choices[count++] = (struct channels){1, 1};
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
    const struct wiring *wiring = &folding->from->wiring;
    const struct layer *layer = norm_anchor(norm)->weight->layer;
    return place <= BEFORE ? wiring_allows(wiring, layer, kernel->layer)
                           : wiring_allows(wiring, kernel->layer, layer);
}
