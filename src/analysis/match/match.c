#include "analysis/match/match.h"

#include "analysis/match/compare/rising.h"
#include "analysis/match/steps.h"
#include "model/whole.h"

/* For a weight that is missing. */
static const char *remark_on_namesake(const struct weight *weight)
{
    AUTO(buffer_free) struct buffer text = {0};
    const struct weight *namesake = weight->namesake;
    if (!namesake || !weight_is_open(namesake) || !weight->hints.site.has_given_name)
        return NULL;
    if (namesake->elements == weight->elements)
        return "B has other values under its name";
    shape_print(&text, weight->tensor->shape);
    buffer_add_text(&text, ", but B has ");
    shape_print(&text, namesake->tensor->shape);
    return workspace_printf(weight->work, "shape %s under its name", buffer_text(&text));
}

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
    if (weight_is_open(weight))
        result.finding.reason = remark_on_namesake(weight);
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

static void list_besides(struct match *match, const struct model_side *b)
{
    struct span *only_in_b = WORKSPACE_NEW(b->work, struct span, b->count);
    struct unexplained_weight *unexplained =
        WORKSPACE_NEW(b->work, struct unexplained_weight, b->count);
    for (size_t i = 0; only_in_b && unexplained && i < b->count; i++) {
        const struct weight *weight = &b->weights[i];
        if (!weight->is_weight || !weight_is_open(weight))
            continue;
        only_in_b[match->only_in_b_count++] = weight->path;
        if (weight->finding.placement == PLACEMENT_WRONG)
            unexplained[match->unexplained_count++] =
                (struct unexplained_weight){.path = weight->path, .reason = weight->finding.reason};
    }
    match->only_in_b = only_in_b;
    match->unexplained = unexplained;
    match->new_layers = b->new_layers;
}

static void gather(struct match *match, const struct model_side *a, const struct model_side *b)
{
    struct workspace *work = a->work;
    struct matched_weight *weights = WORKSPACE_NEW(work, struct matched_weight, a->count);
    struct unreadable_weight *unreadable =
        WORKSPACE_NEW(work, struct unreadable_weight, a->count + b->count);
    if (!weights || !unreadable)
        return;
    list_besides(match, b);
    match->has_failures = match->unexplained_count;
    for (size_t i = 0; i < a->count; i++) {
        weights[i] = result_for(&a->weights[i]);
        enum verdict verdict = weights[i].finding.verdict;
        match->tally[verdict]++;
        match->confirmed += weights[i].finding.placement == PLACEMENT_CONFIRMED;
        match->may_be_fine_tune |= may_hide_fine_tune(&weights[i].finding);
        match->has_failures |= !verdict_passes(verdict) && verdict != VERDICT_UNKNOWN;
    }
    match->is_matched = match->lists_all_of_a && !match->has_failures &&
                        !match->tally[VERDICT_UNKNOWN] &&
                        (!work->options.is_strict || match->confirmed == a->count);
    list_unreadable(match, unreadable, a);
    list_unreadable(match, unreadable, b);
    match->weights = weights;
    match->count = a->count;
    match->unreadable = unreadable;
    match->passed_over = a->passed_over;
    match->bookkeeping = a->bookkeeping;
    match->is_another_version = work->is_another_version;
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
        error_set(
            error, ERROR_NOT_FOUND,
            "%s has no weights to look for; see its uses.tsv, and the roles in its variables.tsv",
            a->location.path);
        return NULL;
    }
    struct error unused;
    match->lists_all_of_a = model_require_whole(a, &unused);
    match->lists_all_of_b = model_require_whole(b, &unused);
    note_channel_counts(&a_side, &b_side);
    match->was_cut_short = !run_steps(&a_side, &b_side);
    gather(match, &a_side, &b_side);
    return work.failed ? NULL : match;
}
