/* A normalization computes the same only with the same epsilon. */
#include "analysis/match/placement/placement.h"

#define SMALLEST_IN_FLOAT16 1.2e-7   /* ONNX's converters raise a smaller one to this, or near */
#define SMALLEST_WHEN_FUSED 1.001e-5 /* and Keras 2 that of a fused batch normalization to this */

static bool are_near(double a, double b)
{
    return fabs(a - b) <= MAX(a, b) / 50 + SMALLEST_IN_FLOAT16;
}

static bool have_same_effect(double a, double b)
{
    return are_near(a, b) || (a < b && (float)b == (float)SMALLEST_WHEN_FUSED);
}

/* The one weight of a normalization that answers for its epsilon. */
static bool meets_epsilon(const struct weight *weight)
{
    struct use use = weight->hints.use;
    if (weight->hints.has_no_epsilon)
        return false;
    return weight->hints.job == JOB_VARIANCE || (use.op == LAYER_NORM && use.kind == USE_SCALE);
}

/* A fold has been confirmed with the epsilon that its model records, if that records one. */
static void check_folded(struct weight *weight)
{
    if (weight->hints.job == JOB_VARIANCE && meets_epsilon(weight) && !weight->hints.epsilon)
        leave_open(weight, "A records no epsilon");
    for (size_t i = 0; i < weight->partner_count; i++) {
        const struct weight *source = weight->partners[i];
        if (source->hints.job == JOB_VARIANCE && meets_epsilon(source) && !source->hints.epsilon)
            leave_open(weight, "B records no epsilon");
    }
}

void check_epsilon(const struct placing *placing, struct weight *weight)
{
    const struct weight *host = weight->partners[0];
    if (!is_kept(weight)) {
        check_folded(weight);
        return;
    }
    if (!meets_epsilon(weight) && !(meets_epsilon(host) && weight_varies(weight)))
        return;
    double own = weight->hints.epsilon;
    double other = host->hints.epsilon;
    bool is_own_layer =
        is_under_own_name(weight) ||
        (pair_of(placing, weight) && pair_of(placing, weight) == pair_of(placing, host));
    if (!own && !other && is_under_own_name(weight))
        return;
    if (!own || !other)
        leave_open(weight, own ? "B records no epsilon" : "A records no epsilon");
    else if (have_same_effect(own, other))
        return;
    else if (is_own_layer)
        misplace(weight,
                 workspace_printf(placing->work, "B normalizes with epsilon %g; set it to %g",
                                  other, own));
    else
        leave_open(weight, "a normalization like it has another epsilon in B");
}
