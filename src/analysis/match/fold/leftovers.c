/* Vectors that are left over once kernels and folds are settled, and are no loss. */
#include "analysis/match/steps.h"

#include "analysis/match/settle.h"
#include "base/sizes.h"

static const char *why_neutral(const struct model_side *side, struct weight *weight)
{
    enum job job = weight->hints.job;
    bool adds = job == JOB_BIAS || job == JOB_BETA || job == JOB_MEAN;
    /* TFLite gives a convolution that has no bias one of zeros, under any name. */
    adds |=
        side->hints.may_invent_constants && job == JOB_UNKNOWN && weight->tensor->shape.rank == 1;
    bool multiplies = job == JOB_GAMMA || weight->hints.has_no_epsilon;
    if (!weight->elements)
        return "it has no elements, and B leaves it out";
    if (adds && weight_is_all(weight, 0))
        return "it only adds zeros, and B leaves it out";
    if (multiplies && weight_is_all(weight, 1))
        return "it only multiplies by one, and B leaves it out";
    return NULL;
}

void pass_neutrals(struct model_side *a, struct model_side *b)
{
    /* If B has a spare tensor of that size, the bias may be there after all, with other values. */
    AUTO(buffer_free) struct buffer spare = {0};
    for (struct weight *weight = b->weights; weight < b->weights + b->count; weight++)
        if (weight->is_weight && weight->finding.verdict == VERDICT_MISSING &&
            weight->hints.use.kind != USE_UNUSED &&
            (weight->rank == 1 || weight->tensor->shape.rank == 1 || weight->fault))
            BUFFER_PUSH(&spare, weight->elements);
    sort_distinct(&spare);
    if (!workspace_buffer_ok(a->work, &spare))
        return;
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        const char *reason = weight_is_open(weight) ? why_neutral(a, weight) : NULL;
        if (reason && !has_size(&spare, weight->elements))
            settle(weight, (struct finding){.verdict = VERDICT_FOLDED, .reason = reason}, NULL, 0);
    }
}

void pass_unused(struct model_side *a, struct model_side *b)
{
    struct finding finding = {.verdict = VERDICT_FOLDED,
                              .reason = "no output of A needs it, and B leaves it out"};
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++)
        if (weight_is_open(weight) && weight->hints.use.kind == USE_UNUSED)
            settle(weight, finding, NULL, 0);
}

static bool is_untrained_variance(struct weight *weight)
{
    return weight->elements && weight->hints.job == JOB_VARIANCE && weight_is_all(weight, 1);
}

static const struct weight *folded_twin_of(struct model_side *side, const struct weight *variance)
{
    for (size_t i = 0; i < side->count && workspace_spend(side->work, 1); i++) {
        struct weight *twin = &side->weights[i];
        if (twin->finding.verdict == VERDICT_FOLDED && twin->elements == variance->elements &&
            twin->hints.epsilon == variance->hints.epsilon && is_untrained_variance(twin))
            return twin;
    }
    return NULL;
}

/* A converter may keep one number for a factor that is the same in every channel. */
static void pair_single_factor(struct weight *variance, struct model_side *b)
{
    struct real factor = {.value = 1 / sqrt(1 + variance->hints.epsilon),
                          .bound = FLOAT32_ROUNDING};
    struct weight computed = weight_computed(b->work, &factor, 1);
    struct part part = whole_part(&computed);
    struct counterpart found;
    if (variance->hints.epsilon && index_find(&b->index, &part, &found))
        settle(variance, (struct finding){.verdict = VERDICT_FOLDED, .fold = "into one factor"},
               &found.pairing.b.weight, 1);
}

/* Normalizations that are still as they began are all alike, so a fold cannot say which it took. */
void pass_untrained_norms(struct model_side *a, struct model_side *b)
{
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (!weight_is_open(weight) || !is_untrained_variance(weight))
            continue;
        const struct weight *twin = folded_twin_of(a, weight);
        if (!twin) {
            pair_single_factor(weight, b);
            continue;
        }
        struct finding finding = {
            .verdict = VERDICT_FOLDED,
            .fold = workspace_printf(a->work, "as %s, which is equal", twin->path.data)};
        settle(weight, finding, twin->partners, twin->partner_count);
        weight->carrier = twin->carrier;
    }
}
