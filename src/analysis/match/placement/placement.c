#include "analysis/match/placement/placement.h"

#include "analysis/match/compare/rising.h"
#include "analysis/match/steps.h"

void misplace(struct weight *weight, const char *reason)
{
    if (!has_passed(weight))
        return;
    weight->finding.verdict = VERDICT_MISPLACED;
    weight->finding.placement = PLACEMENT_WRONG;
    weight->finding.reason = reason;
    weight->finding.question = NULL;
}

void leave_open(struct weight *weight, const char *question)
{
    if (!has_passed(weight) || weight->finding.question)
        return;
    weight->finding.placement = PLACEMENT_UNCHECKED;
    weight->finding.question = question;
}

static void presume_confirmed(struct weight *weight)
{
    if (!has_passed(weight) || weight->finding.question)
        return;
    weight->finding.placement = PLACEMENT_CONFIRMED;
    if (may_hide_fine_tune(&weight->finding))
        leave_open(weight, "it is rounded so coarsely that a fine-tune of it would pass too");
    if (weight->finding.loss.is_coarse)
        leave_open(weight, "B rounds it so coarsely that its results may change");
    if (weight->is_opaque)
        leave_open(weight, "smfs cannot decode it, and compared it as it is stored");
}

static bool is_checked_with_its_layer(const struct placing *placing, const struct weight *weight)
{
    const struct layer_pair *pair = pair_of(placing, weight);
    enum use_kind kind = weight->hints.use.kind;
    return pair && pair->has_checked_biases && kind_is_bias(kind);
}

static void check_weight(const struct placing *placing, struct weight *weight)
{
    if (!has_passed(weight) || !weight->partner_count)
        return;
    if (weight->home && check_home(placing, weight))
        return;
    check_standard_name(placing, weight);
    if (!is_checked_with_its_layer(placing, weight)) {
        check_job(placing, weight);
        check_layout(placing, weight);
    }
    check_application(placing, weight);
    check_epsilon(placing, weight);
    check_layer(placing, weight);
}

/* What was folded into a kernel is no surer of its place than that kernel is. */
static void follow_carrier(struct weight *weight)
{
    const struct weight *carrier = weight->carrier;
    if (!carrier || carrier->finding.placement == PLACEMENT_CONFIRMED)
        return;
    const char *question = carrier->finding.question;
    leave_open(weight, question ? question : "the weight that it is folded into has failed");
}

void judge_placement(struct model_side *a, struct model_side *b)
{
    struct placing placing = {.work = a->work, .sides = {a, b}};
    struct weight *end = a->weights + a->count;
    note_doubles(a);
    placing.names_agree = do_names_agree(a);
    choose_by_name_and_job(&placing);
    if (!pair_layers(&placing))
        return;
    for (size_t i = 0; i < placing.pair_count; i++)
        choose_by_layer(&placing, &placing.pairs[i]);

    for (struct weight *weight = a->weights; weight < end; weight++)
        presume_confirmed(weight);
    survey_layouts(&placing);
    survey_channel_orders(&placing);
    survey_reordered_kernels(&placing);
    judge_pairs(&placing);
    for (size_t i = 0; i < placing.pair_count; i++)
        check_recurrent_biases(&placing, &placing.pairs[i]);
    renew_claims(&placing);
    check_stack_order(&placing);
    check_fold_order(&placing);
    check_fused_order(&placing);
    check_tables(&placing);
    for (struct weight *weight = a->weights; weight < end; weight++)
        check_weight(&placing, weight);
    for (struct weight *weight = a->weights; weight < end; weight++)
        follow_carrier(weight);
    check_besides(&placing);
}
