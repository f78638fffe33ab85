/* Vectors that are left over once kernels and folds are settled, and are no loss. */
#include "analysis/match/steps.h"

#include "analysis/match/naming.h"
#include "analysis/match/settle.h"
#include "analysis/match/sizes.h"

#include <float.h>

#define EFFORT 10000000

static const char *why_neutral(struct weight *weight, bool has_graph)
{
    enum job job = naming_of(weight->path).job;
    bool adds = job == JOB_BIAS || job == JOB_BETA || job == JOB_MEAN;
    /* TFLite gives a convolution that has no bias one of zeros, under any name. */
    adds |= has_graph && job == JOB_UNKNOWN && weight->tensor->shape.rank == 1;
    bool multiplies = job == JOB_GAMMA || (job == JOB_WEIGHT && weight->tensor->shape.rank == 1);
    /* A Normalization layer, unlike a batch normalization, adds no epsilon. */
    multiplies |= span_ends_with(weight->path, "/variance") || span_is(weight->path, "variance");
    if (!weight->elements)
        return "it has no elements, and B leaves it out";
    if (adds && weight->first.value == 0 && weight_is_constant(weight))
        return "it only adds zeros, and B leaves it out";
    if (multiplies && weight->first.value == 1 && weight_is_constant(weight))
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
        const char *reason = weight_is_open(weight) ? why_neutral(weight, a->has_graph) : NULL;
        if (reason && !has_size(&spare, weight->elements))
            settle(weight, (struct finding){VERDICT_FOLDED, .reason = reason}, NULL, 0);
    }
}

static bool is_untrained_variance(struct weight *weight)
{
    return weight->elements && naming_of(weight->path).job == JOB_VARIANCE &&
           weight->first.value == 1 && weight_is_constant(weight);
}

void pass_untrained_norms(struct model_side *a)
{
    const struct weight *end = a->weights + a->count;
    a->work->effort = EFFORT;
    for (struct weight *weight = a->weights; weight < end; weight++) {
        if (!weight_is_open(weight) || !is_untrained_variance(weight))
            continue;
        for (struct weight *twin = a->weights; twin < end && workspace_spend(a->work, 1); twin++) {
            if (twin->finding.verdict == VERDICT_FOLDED && twin->elements == weight->elements &&
                weight_epsilon(twin) == weight_epsilon(weight) && is_untrained_variance(twin)) {
                struct finding finding = {
                    VERDICT_FOLDED,
                    .fold = workspace_printf(a->work, "as %s, which is equal", twin->path.data)};
                settle(weight, finding, twin->partners, twin->partner_count);
                break;
            }
        }
    }
}

static void pair_gate_bias(struct weight *bias, struct model_side *to)
{
    AUTO(buffer_free) struct buffer reals = {0};
    for (const struct real *real = bias->held; real < bias->held + bias->elements; real++)
        BUFFER_PUSH(&reals, ((struct real){real->value + 3,
                                           real->bound + fabs(real->value + 3) * FLT_EPSILON}));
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

void pair_gate_biases(struct model_side *from, struct model_side *to)
{
    struct real sixth = {1 / 6.0, FLT_EPSILON};
    step_begin(from, to, EFFORT);
    if (!to->has_graph || !index_has_corners(&to->index, to->work, 1, sixth, sixth))
        return;
    for (struct weight *bias = from->weights; bias < from->weights + from->count; bias++)
        if (weight_is_open(bias) && bias->elements && naming_of(bias->path).job == JOB_BIAS &&
            weight_hold(bias))
            pair_gate_bias(bias, to);
}
