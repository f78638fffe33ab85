#include "analysis/match/steps.h"

/* Effort is counted in lookups of an index. */
#define MILLION ((uint64_t)1000000)
#define UNLIMITED (UINT64_MAX / 2)
#define EFFORT_PER_WEIGHT 1000 /* more for each round of lookups, so that large models finish */

enum stage {
    STAGE_START,   /* pairs what needs no search */
    STAGE_FIND,    /* passes the open weights that are in the other model */
    STAGE_ACCOUNT, /* excuses those that are left, or finds what they became by mistake */
    STAGE_JUDGE,   /* fails weights that have passed */
};

enum way {
    A_IN_B,
    BOTH_WAYS, /* also B in A, since A may be the converted model, and B its source */
    WITHIN_A,  /* looks nothing up in B */
};

/* clang-format off */
static const struct step {
    step_function *run;
    enum stage stage;
    enum way way;
    uint64_t effort;
} steps[] = {
    {find_namesakes,       STAGE_START,   WITHIN_A,  UNLIMITED},
    {find_homes,           STAGE_START,   WITHIN_A,  UNLIMITED},
    {pair_merges,          STAGE_START,   WITHIN_A,  UNLIMITED},
    {pair_at_home,         STAGE_START,   WITHIN_A,  UNLIMITED},
    {pair_wholes,          STAGE_START,   A_IN_B,    UNLIMITED},
    {pair_versions,        STAGE_START,   WITHIN_A,  UNLIMITED},

    {pair_by_profile,      STAGE_FIND,    A_IN_B,    UNLIMITED},
    {pair_weight_norms,    STAGE_FIND,    BOTH_WAYS, MILLION},
    {pair_folds,           STAGE_FIND,    BOTH_WAYS, 16 * MILLION},
    {pair_cuts,            STAGE_FIND,    BOTH_WAYS, 4 * MILLION},
    {pair_stacks,          STAGE_FIND,    BOTH_WAYS, 16 * MILLION},
    {pair_cut_tables,      STAGE_FIND,    A_IN_B,    16 * MILLION},
    {pair_formulas,        STAGE_FIND,    BOTH_WAYS, 10 * MILLION},

    {explain_by_home,      STAGE_ACCOUNT, WITHIN_A,  UNLIMITED},
    {pass_unused,          STAGE_ACCOUNT, WITHIN_A,  UNLIMITED},
    {pass_neutrals,        STAGE_ACCOUNT, A_IN_B,    UNLIMITED},
    {pass_untrained_norms, STAGE_ACCOUNT, WITHIN_A,  10 * MILLION},
    {excuse_undecoded,     STAGE_ACCOUNT, WITHIN_A,  UNLIMITED},
    {explain_by_folds,     STAGE_ACCOUNT, A_IN_B,    8 * MILLION},
    {explain_by_cuts,      STAGE_ACCOUNT, A_IN_B,    4 * MILLION},
    {explain_by_profile,   STAGE_ACCOUNT, A_IN_B,    UNLIMITED},

    {judge_placement,      STAGE_JUDGE,   A_IN_B,    16 * MILLION},
    {doubt_borrowed,       STAGE_JUDGE,   A_IN_B,    4 * MILLION},
    {doubt_squares,        STAGE_JUDGE,   WITHIN_A,  UNLIMITED},
    {doubt_merges,         STAGE_JUDGE,   WITHIN_A,  UNLIMITED},
};
/* clang-format on */

void round_begin(const struct model_side *from, struct model_side *to, uint64_t divisor)
{
    struct workspace *work = from->work;
    index_refresh(&to->index);
    work->effort = work->allowance / divisor + EFFORT_PER_WEIGHT * from->count;
}

static void run_step(const struct step *step, struct model_side *from, struct model_side *to)
{
    from->work->allowance = step->effort;
    if (step->way == WITHIN_A)
        from->work->effort = step->effort;
    else
        round_begin(from, to, 1);
    step->run(from, to);
}

static void run_stage(enum stage stage, struct model_side *a, struct model_side *b)
{
    for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++)
        if (step->stage == stage && (stage == STAGE_JUDGE || side_has_open(a)))
            run_step(step, a, b);
    if (!side_has_open(a) || !side_has_open(b))
        return;
    for (const struct step *step = steps; step < steps + COUNT_OF(steps); step++)
        if (step->stage == stage && step->way == BOTH_WAYS)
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
    run_stage(STAGE_START, a, b);
    if (!a->work->is_another_version) {
        run_stage(STAGE_FIND, a, b);
        run_stage(STAGE_ACCOUNT, a, b);
    }
    /* A search that stopped early has lost nothing if later ones found every weight. */
    if (all_have_passed(a))
        a->work->stopped_early = false;
    run_stage(STAGE_JUDGE, a, b);
    return !a->work->stopped_early;
}
