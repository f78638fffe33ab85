#include "analysis/match/steps.h"

/* Effort is counted in lookups of an index. */
#define MILLION ((uint64_t)1000000)
#define UNLIMITED (UINT64_MAX / 2)
#define EFFORT_PER_WEIGHT 1000 /* more for each round of lookups, so that large models finish */

enum stage {
    STAGE_FIND,    /* passes the open weights that are in the other model */
    STAGE_ACCOUNT, /* excuses those that are left, or finds what they became by mistake */
    STAGE_DOUBT,   /* fails weights that have passed */
};

enum direction {
    A_IN_B,
    BOTH_WAYS, /* also B in A, since A may be the converted model, and B its source */
    WITHIN_A,  /* looks nothing up in B */
};

static const struct step {
    step_function *run;
    enum stage stage;
    enum direction direction;
    uint64_t effort;
} steps[] = {
    {.run = pair_wholes, .stage = STAGE_FIND, .direction = A_IN_B, .effort = UNLIMITED},
    {.run = pair_by_profile, .stage = STAGE_FIND, .direction = A_IN_B, .effort = UNLIMITED},
    {.run = pair_weight_norms, .stage = STAGE_FIND, .direction = BOTH_WAYS, .effort = MILLION},
    {.run = pair_folds, .stage = STAGE_FIND, .direction = BOTH_WAYS, .effort = 16 * MILLION},
    {.run = pair_cuts, .stage = STAGE_FIND, .direction = BOTH_WAYS, .effort = 4 * MILLION},
    {.run = pair_gate_biases, .stage = STAGE_FIND, .direction = BOTH_WAYS, .effort = 10 * MILLION},

    {.run = pass_neutrals, .stage = STAGE_ACCOUNT, .direction = A_IN_B, .effort = UNLIMITED},
    {.run = pass_untrained_norms,
     .stage = STAGE_ACCOUNT,
     .direction = WITHIN_A,
     .effort = 10 * MILLION},
    {.run = explain_by_folds, .stage = STAGE_ACCOUNT, .direction = A_IN_B, .effort = 8 * MILLION},
    {.run = explain_by_cuts, .stage = STAGE_ACCOUNT, .direction = A_IN_B, .effort = 4 * MILLION},
    {.run = explain_by_profile, .stage = STAGE_ACCOUNT, .direction = A_IN_B, .effort = UNLIMITED},

    {.run = doubt_borrowed, .stage = STAGE_DOUBT, .direction = A_IN_B, .effort = 4 * MILLION},
    {.run = doubt_squares, .stage = STAGE_DOUBT, .direction = WITHIN_A, .effort = UNLIMITED},
};

void round_begin(const struct model_side *from, struct model_side *to, uint64_t divisor)
{
    struct workspace *work = from->work;
    index_refresh(&to->index);
    work->effort = work->allowance / divisor + EFFORT_PER_WEIGHT * from->count;
}

static void run_step(const struct step *step, struct model_side *from, struct model_side *to)
{
    from->work->allowance = step->effort;
    if (step->direction == WITHIN_A)
        from->work->effort = step->effort;
    else
        round_begin(from, to, 1);
    step->run(from, to);
}

static void run_stage(enum stage stage, struct model_side *a, struct model_side *b)
{
    for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++)
        if (step->stage == stage && (stage == STAGE_DOUBT || side_has_open(a)))
            run_step(step, a, b);
    if (!side_has_open(a) || !side_has_open(b))
        return;
    for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++)
        if (step->stage == stage && step->direction == BOTH_WAYS)
            run_step(step, b, a);
}

static bool all_have_passed(const struct model_side *side)
{
    for (size_t i = 0; i < side->count; i++)
        if (!verdict_passes(side->weights[i].finding.verdict))
            return false;
    return true;
}

bool run_steps(struct model_side *a, struct model_side *b)
{
    run_stage(STAGE_FIND, a, b);
    run_stage(STAGE_ACCOUNT, a, b);
    /* A search that stopped early has lost nothing if later ones found every weight. */
    if (all_have_passed(a))
        a->work->stopped_early = false;
    run_stage(STAGE_DOUBT, a, b);
    return !a->work->stopped_early;
}
