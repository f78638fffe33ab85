/* Vectors that are left over once kernels and folds are settled, and are no loss. */
#include "analysis/match/steps.h"

#include "analysis/match/settle.h"
#include "analysis/match/sizes.h"

#include <float.h>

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

/* Normalizations that are still as they began are all alike, so a fold cannot say which it took. */
void pass_untrained_norms(struct model_side *a, struct model_side *b)
{
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (!weight_is_open(weight) || !is_untrained_variance(weight))
            continue;
        const struct weight *twin = folded_twin_of(a, weight);
        if (!twin)
            continue;
        struct finding finding = {
            .verdict = VERDICT_FOLDED,
            .fold = workspace_printf(a->work, "as %s, which is equal", twin->path.data)};
        settle(weight, finding, twin->partners, twin->partner_count);
    }
}

static void pair_gate_bias(struct weight *bias, struct model_side *to)
{
    AUTO(buffer_free) struct buffer reals = {0};
    for (const struct real *real = bias->held; real < bias->held + bias->elements; real++) {
        struct real raised = {.value = real->value + 3};
        raised.bound = real->bound + fabs(raised.value) * FLT_EPSILON;
        BUFFER_PUSH(&reals, raised);
    }
    if (!workspace_buffer_ok(to->work, &reals))
        return;
    struct weight sum =
        weight_computed(to->work, BUFFER_ITEMS(&reals, struct real), bias->elements);
    struct part part = whole_part(&sum);
    struct counterpart found;
    if (!index_find(&to->index, &part, &found))
        return;
    struct finding finding = finding_of(&found.pairing, 1, bias);
    finding.verdict = MAX(finding.verdict, VERDICT_FOLDED);
    finding.fold = "with the 3 that a hard sigmoid adds";
    settle(bias, finding, &found.pairing.b.weight, 1);
    claim(found.pairing.b.weight, finding, &bias, 1);
}

/* A hard sigmoid is relu6(x + 3) / 6, and converters add the 3 to the bias before it. */
void pair_gate_biases(struct model_side *from, struct model_side *to)
{
    struct real sixth = {.value = 1 / 6.0, .bound = FLT_EPSILON};
    if (!to->hints.may_merge_constants || !index_has_corners(&to->index, to->work, 1, sixth, sixth))
        return;
    for (struct weight *bias = from->weights; bias < from->weights + from->count; bias++)
        if (weight_is_open(bias) && bias->elements && bias->hints.job == JOB_BIAS &&
            weight_hold(bias))
            pair_gate_bias(bias, to);
}
