/* Small weights that a model puts through a fixed formula, which a converter works out. */
#include "analysis/match/steps.h"

#include "analysis/match/settle.h"

#include <float.h>

#define STEPS_IN_FORMULA 4

struct formula {
    double (*apply)(double value);
    const char *text;
};

static double plus_three(double value)
{
    return value + 3;
}

static double plus_one(double value)
{
    return value + 1;
}

static double minus_exp(double value)
{
    return -exp(value);
}

static void pair_result(struct weight *weight, struct formula formula, struct model_side *to)
{
    AUTO(buffer_free) struct buffer reals = {0};
    if (!weight_is_open(weight) || !weight->elements ||
        !index_has_size(&to->index, weight->elements) || !weight_hold(weight))
        return;
    for (const struct real *real = weight->held; real < weight->held + weight->elements; real++) {
        struct real result = {.value = formula.apply(real->value)};
        result.bound = fabs(formula.apply(real->value + real->bound) - result.value) +
                       fabs(result.value) * STEPS_IN_FORMULA * FLT_EPSILON / 2;
        BUFFER_PUSH(&reals, result);
    }
    if (!workspace_buffer_ok(to->work, &reals))
        return;
    struct weight result =
        weight_computed(to->work, BUFFER_ITEMS(&reals, struct real), weight->elements);
    struct part part = whole_part(&result);
    struct counterpart found;
    if (!index_find(&to->index, &part, &found))
        return;
    struct finding finding = finding_of(&found.pairing, 1, weight);
    finding.verdict = MAX(finding.verdict, VERDICT_FOLDED);
    finding.fold = formula.text;
    settle(weight, finding, &found.pairing.b.weight, 1);
    claim(found.pairing.b.weight, finding, &weight, 1);
}

void pair_formulas(struct model_side *from, struct model_side *to)
{
    /* A hard sigmoid is relu6(x + 3) / 6, and converters add the 3 to the bias before it. */
    static const struct formula of_gate = {plus_three, "with the 3 that a hard sigmoid adds"};
    /* Gemma and its kin scale by 1 + weight. */
    static const struct formula of_scale = {plus_one, "with 1 added"};
    /* CLIP keeps the logarithm of its temperature, and Mamba that of its decay. */
    static const struct formula of_logarithms[] = {{exp, "into its exp"},
                                                   {minus_exp, "into minus its exp"}};
    struct real sixth = {.value = 1 / 6.0, .bound = FLT_EPSILON};
    if (!to->hints.may_merge_constants)
        return;
    bool has_sixth = index_has_corners(&to->index, to->work, 1, sixth, sixth);
    for (struct weight *weight = from->weights; weight < from->weights + from->count; weight++) {
        struct use use = weight->hints.use;
        if (has_sixth && weight->hints.job == JOB_BIAS)
            pair_result(weight, of_gate, to);
        if (use.op == LAYER_NORM && use.kind == USE_SCALE && use.evidence != EVIDENCE_CONFIG)
            pair_result(weight, of_scale, to);
        for (size_t i = 0; i < COUNT_OF(of_logarithms); i++)
            if (!use.kind && !use.framework && !from->is_b && weight->first.value != 0)
                pair_result(weight, of_logarithms[i], to);
    }
}
