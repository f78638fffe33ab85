#include "analysis/match/match.h"

#include "analysis/match/steps.h"
#include "model/whole.h"

static struct matched_weight result_for(const struct weight *weight)
{
    struct span *counterparts = WORKSPACE_NEW(weight->work, struct span, weight->partner_count);
    struct matched_weight result = {.path = weight->path,
                                    .shape = weight->tensor->shape,
                                    .counterparts = counterparts,
                                    .finding = weight->finding};
    /* A checksum fails at the last read of a tensor, which may come after a verdict on a part. */
    const char *damage = weight->fault ? "it cannot be read" : NULL;
    for (size_t i = 0; counterparts && i < weight->partner_count; i++) {
        counterparts[result.counterpart_count++] = weight->partners[i]->path;
        if (weight->partners[i]->fault)
            damage = "its counterpart cannot be read";
    }
    if (damage)
        result.finding = (struct finding){.verdict = VERDICT_MISSING, .reason = damage};
    result.finding.deviation.at /= dtype_parts(tensor_dtype(weight->tensor));
    return result;
}

static void list_unreadable(struct match *match, struct unreadable_weight *list,
                            const struct model_side *side)
{
    for (const struct weight *weight = side->weights; weight < side->weights + side->count;
         weight++)
        if (weight->is_weight && weight->fault)
            list[match->unreadable_count++] = (struct unreadable_weight){
                .path = weight->path, .is_in_b = side->is_b, .fault = weight->fault};
}

static void gather(struct match *match, const struct model_side *a, const struct model_side *b)
{
    struct workspace *work = a->work;
    struct matched_weight *weights = WORKSPACE_NEW(work, struct matched_weight, a->count);
    struct span *only_in_b = WORKSPACE_NEW(work, struct span, b->count);
    struct unreadable_weight *unreadable =
        WORKSPACE_NEW(work, struct unreadable_weight, a->count + b->count);
    if (!weights || !only_in_b || !unreadable)
        return;
    match->is_matched = match->lists_all_of_a;
    for (size_t i = 0; i < a->count; i++) {
        weights[i] = result_for(&a->weights[i]);
        match->tally[weights[i].finding.verdict]++;
        match->is_matched &= verdict_passes(weights[i].finding.verdict);
    }
    for (size_t i = 0; i < b->count; i++)
        if (b->weights[i].is_weight && weight_is_open(&b->weights[i]))
            only_in_b[match->only_in_b_count++] = b->weights[i].path;
    list_unreadable(match, unreadable, a);
    list_unreadable(match, unreadable, b);
    match->weights = weights;
    match->count = a->count;
    match->only_in_b = only_in_b;
    match->unreadable = unreadable;
    match->passed_over = a->passed_over;
    match->bookkeeping = a->bookkeeping;
}

const struct match *models_match(const struct model *a, const struct model *b,
                                 const struct match_options *options, struct arena *arena,
                                 struct error *error)
{
    struct workspace work = {.arena = arena,
                             .options = *options,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .error = error,
                             .effort = UINT64_MAX};
    AUTO(side_free) struct model_side a_side = {0};
    AUTO(side_free) struct model_side b_side = {0};
    struct match *match = WORKSPACE_NEW(&work, struct match, 1);
    if (!match || !side_load(&a_side, &work, a, false) || !side_load(&b_side, &work, b, true))
        return NULL;
    if (!a_side.count) {
        error_set(error, ERROR_NOT_FOUND,
                  "%s has no weights to look for; see the roles in its variables.tsv",
                  a->location.path);
        return NULL;
    }
    struct error unused;
    match->lists_all_of_a = model_require_whole(a, &unused);
    match->lists_all_of_b = model_require_whole(b, &unused);
    b_side.index.flattened = a_side.index.flattened;
    match->was_cut_short = !run_steps(&a_side, &b_side);
    gather(match, &a_side, &b_side);
    return work.failed ? NULL : match;
}
