/* Weights that smfs cannot decode. What they may stand for is not missing. */
#include "analysis/match/steps.h"

#include "analysis/match/settle.h"

static const struct weight *first_open_opaque(const struct model_side *side)
{
    for (const struct weight *weight = side->weights; weight < side->weights + side->count;
         weight++)
        if (weight->is_opaque && weight_is_open(weight))
            return weight;
    return NULL;
}

/* A vector may have been folded into such a kernel, or padded to fit it. */
void excuse_undecoded(struct model_side *a, struct model_side *b)
{
    const struct weight *opaque = first_open_opaque(a);
    if (!opaque)
        opaque = first_open_opaque(b);
    if (!opaque)
        return;
    struct finding finding = {
        .verdict = VERDICT_UNKNOWN,
        .reason = workspace_printf(a->work, "smfs cannot decode some weights of %s, such as %s",
                                   opaque->is_in_b ? "B" : "A", opaque->path.data)};
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++)
        if (weight_is_open(weight))
            settle(weight, finding, NULL, 0);
}
