/* Finds the fold that is most like something in B, for a kernel that is lost, and says what is
 * wrong with it. */
#include "analysis/match/steps.h"

#include "analysis/match/fold/affines.h"
#include "analysis/match/fold/bias.h"
#include "analysis/match/fold/judge.h"

#include <inttypes.h>

/* On the scale of pairing_liken. */
#define MOSTLY_AGREES 1.5
#define PASSES_PROBES 3

/* Of the step's allowance. */
#define LONE_NORMS_DIVISOR 8
#define BIAS_DIVISOR 64

struct likest_fold {
    struct fold fold;
    double likeness;
    double to_beat; /* a fold counts only if its likeness is greater */
};

static bool weigh_fold(struct affine_walk *walk)
{
    struct likest_fold *likest = walk->context;
    struct fold *fold = walk->fold;
    struct part_index *index = &walk->folding->to->index;
    struct part part = folded_kernel(fold);
    double likeness = 0;
    if (index_propose(index, &part, &fold->kernel_found) &&
        weight_is_open(fold->kernel_found.pairing.b.weight))
        likeness = PASSES_PROBES;
    else if (walk->is_first_epsilon)
        likeness = index_liken(index, &part, &fold->kernel_found);
    if (likeness > MAX(likest->likeness, likest->to_beat)) {
        likest->fold = *fold;
        likest->likeness = likeness;
    }
    return likeness == PASSES_PROBES;
}

/* What is wrong with the choice of the fold's normalizations; or NULL. */
static const char *wrong_norm(const struct folding *folding, const struct fold *fold)
{
    for (enum place place = BEFORE; place <= AFTER; place++) {
        double used = fold->affines[place].scaling.epsilon;
        double recorded = recorded_epsilon(fold->affines[place].norm);
        if (recorded > 0 && recorded != used)
            return workspace_printf(folding->work,
                                    "folded with epsilon %g, but A's is %g; convert with that",
                                    used, recorded);
    }
    for (enum place place = BEFORE; place <= AFTER; place++) {
        struct norm norm = fold->affines[place].norm;
        if (norm_anchor(norm) && !may_merge(folding, fold->kernel, place, norm))
            return "in A, the normalization is elsewhere, or an activation lies between; do not "
                   "fold it there";
    }
    if (!fold_has_right_axes(fold))
        return "scaled along the wrong axis; scale the channels that are normalized";
    return NULL;
}

/* Gives the fold its bias, and returns what is wrong with that; or NULL. */
static const char *wrong_bias(struct folding *folding, struct fold *fold)
{
    if (fold_find_bias(folding, fold))
        return NULL;
    fold_liken_bias(folding, fold);
    const struct deviation *deviation = &fold->bias_found.deviation;
    if (!deviation->differing)
        return "nothing in B resembles the folded bias";
    return workspace_printf(
        folding->work,
        "the folded bias differs in %" PRIu64 " of %" PRIu64 ", by %.3g at [%" PRIu64 "]",
        deviation->differing, deviation->compared, deviation->largest, deviation->at);
}

static void settle_likest(struct affine_walk *walk)
{
    struct likest_fold *likest = walk->context;
    struct workspace *work = walk->folding->work;
    struct fold *fold = &likest->fold;
    struct pairing *pairing = &fold->kernel_found.pairing;
    if (!likest->likeness || !fold->kernel)
        return;
    likest->likeness = 0;
    /* The search for the kernel may have left no effort for its bias. */
    work->effort = MAX(work->effort, work->allowance / BIAS_DIVISOR);
    pairing->a = folded_kernel(fold);
    bool kernel_agrees = pairing_confirm_now(pairing);
    if (!pairing->deviation.compared)
        return;
    const char *bias_mistake = wrong_bias(walk->folding, fold);
    const char *mistake = wrong_norm(walk->folding, fold);
    if (!mistake && kernel_agrees)
        mistake = bias_mistake;
    index_take(&walk->folding->to->index, fold->kernel_found.entry);
    fold_settle(fold, mistake);
}

static void explain_kernel(struct folding *folding, struct weight *kernel)
{
    struct part part = whole_part(kernel);
    struct counterpart unfolded;
    struct likest_fold likest = {.to_beat = index_liken(&folding->to->index, &part, &unfolded)};
    struct affine_walk walk = {
        .folding = folding, .supply = NORMS_AS_PORTED, .visit = weigh_fold, .context = &likest};
    for (int place = AFTER; place >= BEFORE; place--) {
        if (MAX(likest.likeness, likest.to_beat) >= MOSTLY_AGREES)
            break;
        struct fold fold = {.kernel = kernel};
        walk.fold = &fold;
        walk.places = AT(place);
        affines_walk(&walk);
    }
    settle_likest(&walk);
}

void explain_by_folds(struct model_side *a, struct model_side *b)
{
    struct workspace *work = a->work;
    if (keeps_its_norms(a, b))
        return;
    struct folding folding = folding_begin(a, b);
    size_t lost_kernels = 0;
    for (size_t i = 0; i < a->count; i++)
        lost_kernels += weight_is_open(&a->weights[i]) && may_be_kernel(&a->weights[i], b);
    for (size_t i = 0; folding.groups.count && i < a->count && !work->failed; i++) {
        struct weight *kernel = &a->weights[i];
        /* Each kernel has a share of its own, so that the first cannot use up all. */
        work->effort = work->allowance / (lost_kernels + 4) + 1;
        if (weight_is_open(kernel) && !kernel->is_close && may_be_kernel(kernel, b))
            explain_kernel(&folding, kernel);
    }
    /* A gamma that is merely changed is also much like the factor, so most of that has to agree. */
    struct likest_fold likest = {.to_beat = MOSTLY_AGREES};
    struct affine_walk walk = {
        .folding = &folding, .supply = NORMS_AS_PORTED, .visit = weigh_fold, .context = &likest};
    round_begin(a, b, LONE_NORMS_DIVISOR);
    affines_walk_lone_norms(walk, settle_likest);
}
