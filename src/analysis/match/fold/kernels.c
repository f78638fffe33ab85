/* Looks for kernels as they would be with normalizations and constants folded in. */
#include "analysis/match/steps.h"

#include "analysis/match/fold/affines.h"
#include "analysis/match/fold/bias.h"
#include "analysis/match/fold/chains.h"
#include "analysis/match/fold/judge.h"

#define LONE_NORMS_DIVISOR 16

struct round {
    enum norm_supply supply;
    unsigned places;
    uint64_t divisor; /* of the step's allowance */
    bool takes_found; /* kernels whose rounding is so coarse that they were found unfolded */
};

/* The commonest folds come first, so that they are done if the effort for a later one runs out. */
static const struct round usual_rounds[] = {
    {.supply = NORMS_OPEN, .places = AT(AFTER), .divisor = 1},
    {.supply = NORMS_OPEN, .places = AT(BEFORE), .divisor = 8},
    {.supply = NORMS_OPEN, .places = BOTH_SIDES, .divisor = 8},
    {.supply = NORMS_ANY, .places = AT(AFTER), .divisor = 16},
    {.supply = NORMS_ANY, .places = AT(BEFORE), .divisor = 16},
    {.supply = NORMS_ANY, .places = BOTH_SIDES, .divisor = 16},
    {.supply = NORMS_OPEN, .places = AT(AFTER), .divisor = 16, .takes_found = true},
    {.supply = NORMS_OPEN, .places = AT(BEFORE), .divisor = 16, .takes_found = true},
};

/* Only a model that is mostly wrong leaves so much open that the rare rounds run out of effort. */
static const struct round rare_rounds[] = {
    {.supply = NORMS_RARE, .places = AT(AFTER), .divisor = 32},
    {.supply = NORMS_RARE, .places = AT(BEFORE), .divisor = 64},
    {.supply = NORMS_OPEN, .places = AT(AFTER) | AT(LATER), .divisor = 16},
    {.supply = NORMS_OPEN, .places = AT(EARLIER) | AT(BEFORE), .divisor = 64},
    {.supply = NORMS_OPEN, .places = BOTH_SIDES | AT(LATER), .divisor = 128},
    {.supply = NORMS_OPEN, .places = AT(EARLIER) | BOTH_SIDES, .divisor = 128},
    {.supply = NORMS_OPEN, .places = AT(EARLIER) | BOTH_SIDES | AT(LATER), .divisor = 128},
};

static bool try_fold(struct affine_walk *walk)
{
    struct fold *fold = walk->fold;
    /* A kernel that was found as it is can hide no more than a variance near one. */
    if (!weight_is_open(fold->kernel) && !fold->affines[BEFORE].norm.variance &&
        !fold->affines[AFTER].norm.variance)
        return false;
    if (!fold_find_kernel(walk->folding, fold) || !fold_find_bias(walk->folding, fold))
        return false;
    index_take(&walk->folding->to->index, fold->kernel_found.entry);
    fold_settle(fold, NULL);
    return true;
}

static void run_round(struct folding *folding, const struct round *round)
{
    struct model_side *from = folding->from;
    round_begin(from, folding->to, round->divisor);
    for (size_t i = 0; i < from->count && workspace_spend(from->work, 1); i++) {
        struct weight *kernel = &from->weights[i];
        bool is_found = kernel->finding.verdict <= VERDICT_ROUNDED && kernel->partner_count == 1;
        bool is_wanted = round->takes_found ? is_found : weight_is_open(kernel);
        if (!is_wanted || !may_be_kernel(kernel, folding->to))
            continue;
        struct fold fold = {.kernel = kernel};
        struct affine_walk walk = {.folding = folding,
                                   .fold = &fold,
                                   .supply = round->supply,
                                   .places = round->places,
                                   .visit = try_fold};
        affines_walk(&walk);
    }
}

static void pair_lone_norms(struct folding *folding, enum norm_supply supply)
{
    struct affine_walk walk = {.folding = folding, .supply = supply, .visit = try_fold};
    round_begin(folding->from, folding->to, LONE_NORMS_DIVISOR);
    affines_walk_lone_norms(walk, NULL);
}

static void pair_usual_folds(struct folding *folding)
{
    for (size_t i = 0; i < COUNT_OF(usual_rounds) && side_has_open(folding->from); i++)
        run_round(folding, &usual_rounds[i]);
    if (folding->to->hints.may_merge_constants && side_has_open(folding->from))
        pair_fold_chains(folding);
    pair_lone_norms(folding, NORMS_OPEN);
}

void pair_folds(struct model_side *from, struct model_side *to)
{
    if (keeps_its_norms(from, to))
        return;
    struct folding folding = folding_begin(from, to);
    pair_usual_folds(&folding);
    pair_lone_norms(&folding, NORMS_RARE);
    for (size_t i = 0; i < COUNT_OF(rare_rounds) && side_has_open(from); i++)
        run_round(&folding, &rare_rounds[i]);
    /* A rare epsilon that fits one normalization is likely that of the others too. */
    if (folding.rare_epsilon > 0)
        pair_usual_folds(&folding);
}
