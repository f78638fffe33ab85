/* Looks for kernels as they would be with normalizations folded in. */
#include "analysis/match/steps.h"

#include "analysis/match/fold/affines.h"
#include "analysis/match/fold/bias.h"
#include "analysis/match/fold/chains.h"
#include "analysis/match/fold/judge.h"

#include <inttypes.h>

#define FOLD_EFFORT ((uint64_t)1000000)
#define PROBED 3 /* more than any likeness */

static bool try_fold(struct affine_walk *walk)
{
    struct fold *fold = walk->fold;
    struct part_index *index = &walk->folding->to->index;
    struct part part = folded_kernel(fold);
    /* A kernel that was found as it is can hide no more than a variance near one. */
    if (!weight_is_open(fold->kernel) && !fold->affines[BEFORE].norm.variance &&
        !fold->affines[AFTER].norm.variance)
        return false;
    if (!index_find(index, &part, &fold->kernel_found) || !fold_has_right_axes(fold) ||
        !fold_find_bias(walk->folding, fold))
        return false;
    index_take(index, fold->kernel_found.entry);
    fold_settle(fold, NULL);
    return true;
}

/* Visits each open normalization as if it followed a kernel of ones, which makes that its factor.
 */
static void walk_lone_norms(struct affine_walk walk, void (*finish)(struct affine_walk *))
{
    struct workspace *work = walk.folding->from->work;
    struct vector_groups *groups = &walk.folding->groups;
    for (size_t i = 0; i < groups->count; i++) {
        uint64_t length = groups->items[i].length;
        if (!index_has_size(&walk.folding->to->index, length))
            continue;
        struct vector_group *group = vector_group_of(groups, length);
        AUTO(buffer_free) struct buffer ones = {0};
        for (uint64_t j = 0; j < length; j++)
            BUFFER_PUSH(&ones, ((struct real){1}));
        if (!workspace_buffer_ok(work, &ones))
            return;
        struct weight kernel = weight_computed(work, BUFFER_ITEMS(&ones, struct real), length);
        for (size_t n = 0; n < group->norm_count && workspace_spend(work, n % 16 == 0); n++) {
            struct norm norm = group->norms[n];
            struct fold fold = {&kernel, .affines[AFTER].scaling.channels = {1, length}};
            if (!norm.variance || !norm.variance->weight->tensor || !norm_is_open(norm) ||
                !weight_is_open(norm.variance->weight))
                continue;
            walk.fold = &fold;
            affines_walk_epsilons(&walk, AFTER, group, norm);
            if (finish)
                finish(&walk);
        }
    }
}

struct round {
    enum norm_supply supply;
    unsigned places;
    uint64_t effort;
    bool takes_found; /* kernels whose rounding is so coarse that they were found unfolded */
};

#define BOTH_SIDES (AT(BEFORE) | AT(AFTER))

/* The commonest come first, so that they are done if the effort for a later one runs out. */
static const struct round usual_rounds[] = {
    {NORMS_OPEN, AT(AFTER), 16 * FOLD_EFFORT},
    {NORMS_OPEN, AT(BEFORE), 2 * FOLD_EFFORT},
    {NORMS_OPEN, BOTH_SIDES, 2 * FOLD_EFFORT},
    {NORMS_ANY, AT(AFTER), FOLD_EFFORT},
    {NORMS_ANY, AT(BEFORE), FOLD_EFFORT},
    {NORMS_ANY, BOTH_SIDES, FOLD_EFFORT},
    {NORMS_OPEN, AT(AFTER), FOLD_EFFORT, .takes_found = true},
    {NORMS_OPEN, AT(BEFORE), FOLD_EFFORT, .takes_found = true},
};

/* Only a model that is mostly wrong leaves so much open that these run out of effort. */
static const struct round rare_rounds[] = {
    {NORMS_RARE, AT(AFTER), FOLD_EFFORT / 2},
    {NORMS_RARE, AT(BEFORE), FOLD_EFFORT / 4},
    {NORMS_OPEN, AT(AFTER) | AT(LATER), FOLD_EFFORT},
    {NORMS_OPEN, AT(EARLIER) | AT(BEFORE), FOLD_EFFORT / 4},
    {NORMS_OPEN, BOTH_SIDES | AT(LATER), FOLD_EFFORT / 8},
    {NORMS_OPEN, AT(EARLIER) | BOTH_SIDES, FOLD_EFFORT / 8},
    {NORMS_OPEN, AT(EARLIER) | BOTH_SIDES | AT(LATER), FOLD_EFFORT / 8},
};

/* Returns false if it ran out of effort. */
static bool run_round(struct folding *folding, const struct round *round)
{
    struct model_side *from = folding->from;
    step_begin(from, folding->to, round->effort);
    for (size_t i = 0; i < from->count && workspace_spend(from->work, 1); i++) {
        struct weight *kernel = &from->weights[i];
        bool is_found = kernel->finding.verdict <= VERDICT_ROUNDED && kernel->partner_count == 1;
        struct fold fold = {kernel};
        struct affine_walk walk = {folding, &fold, round->supply, round->places, try_fold};
        if ((round->takes_found ? is_found : weight_is_open(kernel)) &&
            may_be_kernel(kernel, folding->to))
            affines_walk(&walk);
    }
    return from->work->effort;
}

static bool pair_lone_norms(struct folding *folding, enum norm_supply supply)
{
    step_begin(folding->from, folding->to, FOLD_EFFORT);
    walk_lone_norms((struct affine_walk){folding, .supply = supply, .visit = try_fold}, NULL);
    return folding->from->work->effort;
}

static bool pair_usual_folds(struct folding *folding)
{
    bool is_complete = true;
    for (size_t i = 0; i < COUNT_OF(usual_rounds) && side_has_open(folding->from); i++)
        is_complete &= run_round(folding, &usual_rounds[i]);
    /* Only a converter moves biases, and what it writes has a graph. */
    if (folding->to->has_graph && side_has_open(folding->from))
        is_complete &= pair_fold_chains(folding);
    return pair_lone_norms(folding, NORMS_OPEN) && is_complete;
}

bool pair_folds(struct model_side *from, struct model_side *to)
{
    struct folding folding = {from, to};
    vector_groups_init(&folding.groups, from);
    bool is_complete = pair_usual_folds(&folding);
    pair_lone_norms(&folding, NORMS_RARE);
    for (size_t i = 0; i < COUNT_OF(rare_rounds) && side_has_open(from); i++)
        run_round(&folding, &rare_rounds[i]);
    return folding.rare_epsilon > 0 ? pair_usual_folds(&folding) : is_complete;
}

struct likest {
    struct fold fold;
    double likeness;
    double least; /* that counts */
};

static bool weigh_fold(struct affine_walk *walk)
{
    struct likest *likest = walk->context;
    struct fold *fold = walk->fold;
    struct part_index *index = &walk->folding->to->index;
    struct part part = folded_kernel(fold);
    double likeness = 0;
    if (index_propose(index, &part, &fold->kernel_found) &&
        weight_is_open(fold->kernel_found.pairing.b.weight))
        likeness = PROBED;
    else if (walk->is_first_epsilon)
        likeness = index_liken(index, &part, &fold->kernel_found);
    if (likeness > MAX(likest->likeness, likest->least)) {
        likest->fold = *fold;
        likest->likeness = likeness;
    }
    return likeness == PROBED;
}

static const char *wrong_epsilon(const struct fold *fold)
{
    for (int place = 0; place < PLACES; place++) {
        const struct scaling *scaling = &fold->affines[place].scaling;
        double recorded = scaling->variance ? weight_epsilon(scaling->variance) : 0;
        if (recorded > 0 && recorded != scaling->epsilon)
            return workspace_printf(fold->kernel->work, "folded with epsilon %g, but A's is %g",
                                    scaling->epsilon, recorded);
    }
    return NULL;
}

static const char *wrong_wiring(const struct folding *folding, const struct fold *fold)
{
    for (enum place place = BEFORE; place <= AFTER; place++) {
        struct norm norm = fold->affines[place].norm;
        if (norm_anchor(norm) && !may_merge(folding, fold->kernel, place, norm))
            return "in A, the normalization is elsewhere, or an activation lies between";
    }
    return NULL;
}

static const char *wrong_bias(struct folding *folding, struct fold *fold)
{
    if (fold_find_bias(folding, fold))
        return NULL;
    fold_liken_bias(folding, fold);
    const struct deviation *deviation = &fold->bias_found.deviation;
    if (!deviation->differing)
        return "nothing in B resembles the folded bias";
    return workspace_printf(
        fold->kernel->work,
        "the folded bias differs in %" PRIu64 " of %" PRIu64 ", by %.3g at [%" PRIu64 "]",
        deviation->differing, deviation->compared, deviation->largest, deviation->at);
}

static void settle_likest(struct affine_walk *walk)
{
    struct likest *likest = walk->context;
    struct fold *fold = &likest->fold;
    struct pairing *pairing = &fold->kernel_found.pairing;
    if (!likest->likeness || !fold->kernel)
        return;
    likest->likeness = 0;
    struct workspace *work = walk->folding->from->work;
    work->effort = MAX(work->effort, FOLD_EFFORT / 8);
    pairing->a = folded_kernel(fold);
    if (!pairing_confirm_now(pairing) && !pairing->deviation.compared)
        return;
    const char *bias = wrong_bias(walk->folding, fold);
    const char *mistake = wrong_epsilon(fold) ?: wrong_wiring(walk->folding, fold);
    if (!fold_has_right_axes(fold))
        mistake = "scaled along the wrong axis";
    index_take(&walk->folding->to->index, fold->kernel_found.entry);
    fold_settle(fold, mistake ?: pairing->deviation.differing ? NULL : bias);
}

static void explain_kernel(struct folding *folding, struct weight *kernel)
{
    struct part part = whole_part(kernel);
    struct counterpart plain;
    struct likest likest = {.least = index_liken(&folding->to->index, &part, &plain)};
    struct affine_walk walk = {folding, .supply = NORMS_AS_PORTED, .visit = weigh_fold,
                               .context = &likest};
    for (int place = AFTER; place >= BEFORE && likest.likeness < 1.5 && likest.least < 1.5;
         place--) {
        struct fold fold = {kernel};
        walk.fold = &fold;
        walk.places = AT(place);
        affines_walk(&walk);
    }
    settle_likest(&walk);
}

void explain_by_folds(struct model_side *a, struct model_side *b)
{
    struct folding folding = {a, b};
    size_t count = 0;
    vector_groups_init(&folding.groups, a);
    step_begin(a, b, 0);
    for (size_t i = 0; i < a->count; i++)
        count += weight_is_open(&a->weights[i]) && may_be_kernel(&a->weights[i], b);
    for (size_t i = 0; folding.groups.count && i < a->count && !a->work->failed; i++) {
        struct weight *kernel = &a->weights[i];
        a->work->effort = 8 * FOLD_EFFORT / (count + 4) + 1;
        if (weight_is_open(kernel) && !kernel->is_close && may_be_kernel(kernel, b))
            explain_kernel(&folding, kernel);
    }
    /* A gamma that is merely changed is also much like the factor, so most of that has to agree. */
    struct likest likest = {.least = 1.5};
    step_begin(a, b, FOLD_EFFORT);
    walk_lone_norms((struct affine_walk){&folding, .supply = NORMS_AS_PORTED, .visit = weigh_fold,
                                         .context = &likest},
                    settle_likest);
}
