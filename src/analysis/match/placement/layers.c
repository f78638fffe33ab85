/* Whether a weight is in the layer of B that corresponds to its own. */
#include "analysis/match/placement/placement.h"

/* Equal for kernels that could change places without any shape showing it. */
static int look_order(const void *a, const void *b)
{
    const struct weight *first = (*(struct layer_pair *const *)a)->principal;
    const struct weight *second = (*(struct layer_pair *const *)b)->principal;
    int order = memcmp(first->dims, second->dims, sizeof first->dims);
    return order ? order : ORDER(shown_projection(first), shown_projection(second));
}

static void confirm_those_unlike_any_other(struct placing *placing)
{
    size_t count = placing->pair_count;
    struct layer_pair **sorted = WORKSPACE_NEW(placing->work, struct layer_pair *, count);
    if (!sorted)
        return;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &placing->pairs[i];
    sort_items(sorted, count, sizeof(struct layer_pair *), look_order);
    for (size_t i = 0; i < count; i++) {
        bool has_like = (i && look_order(&sorted[i - 1], &sorted[i]) == 0) ||
                        (i + 1 < count && look_order(&sorted[i], &sorted[i + 1]) == 0);
        if (!has_like && !sorted[i]->remark)
            sorted[i]->placement = PLACEMENT_CONFIRMED;
    }
}

static const char *advice_on_names(const struct placing *placing, const struct weight *other)
{
    return workspace_printf(placing->work,
                            "B has its layer under the name of %s; put each under its own",
                            other->path.data);
}

/* An exporter may keep the name of a bias, and not that of its kernel. */
static const struct weight *named_member(const struct placing *placing,
                                         const struct layer_pair *pair)
{
    if (pair->principal->partners[0]->namesake || pair->layer_counts[IN_B] > 1)
        return pair->principal;
    for (size_t i = 0; i < pair->member_counts[IN_A]; i++) {
        const struct weight *weight = pair->members[IN_A][i];
        if (is_kept(weight) && !weight->has_double && weight->partners[0]->namesake &&
            pair_of(placing, weight->partners[0]) == pair)
            return weight;
    }
    return pair->principal;
}

static void judge_by_names(const struct placing *placing, struct layer_pair *pair)
{
    const struct weight *named = named_member(placing, pair);
    const struct weight *other = whose_name_it_has(named);
    if (!other && !is_under_own_name(named) && !pair->is_wired[IN_A])
        other = whose_block_it_is_in(placing, pair);
    if (other) {
        pair->placement = PLACEMENT_WRONG;
        pair->remark = advice_on_names(placing, other);
    } else if (is_under_own_name(named) && !pair->has_other_feeds) {
        pair->placement = PLACEMENT_CONFIRMED;
    } else if (!pair->remark) {
        pair->remark = pair->is_wired[IN_A] ? "B does not record the order of its layers"
                                            : "A does not record the order of its layers";
    }
}

void judge_pairs(struct placing *placing)
{
    judge_order(placing);
    judge_outlets(placing);
    confirm_those_unlike_any_other(placing);
    for (struct layer_pair *pair = placing->pairs; pair < placing->pairs + placing->pair_count;
         pair++) {
        if (pair->layer_counts[IN_A] > 1 && pair->layer_counts[IN_B] > 1 &&
            pair->placement == PLACEMENT_CONFIRMED) {
            pair->placement = PLACEMENT_UNCHECKED;
            pair->remark = "its layer shares weights with others in both models";
        }
        if (pair->placement == PLACEMENT_UNCHECKED)
            judge_by_names(placing, pair);
    }
}

/* B may add a bias, or subtract a mean, in a step that does not count as part of the layer. */
static bool adjoins_layer(const struct placing *placing, const struct layer_pair *pair,
                          const struct weight *weight, const struct weight *host)
{
    const struct wiring *wiring = placing->sides[IN_B]->hints.wiring;
    uint32_t layer = pair->principal->partners[0]->hints.site.layer;
    uint32_t step = host->hints.site.layer;
    if (host->hints.use.op != LAYER_OTHER || !wiring->layers[step].node ||
        !wiring->layers[layer].node)
        return false;
    return weight->hints.job == JOB_MEAN ? layer_may_feed(wiring, step, layer)
                                         : layer_may_feed(wiring, layer, step);
}

/* For a weight whose step in B does not adjoin its layer. */
static bool is_added_elsewhere(const struct layer_pair *pair, const struct weight *weight,
                               const struct weight *host)
{
    struct use use = weight->hints.use;
    return (use.kind == USE_BIAS || use.kind == USE_SHIFT) && is_kept(weight) &&
           !op_is_recurrent(use.op) && host->hints.use.op == LAYER_OTHER &&
           host->hints.site.application.effect == EFFECT_ADDS && pair->is_wired[IN_A] &&
           pair->is_wired[IN_B] && pair->layer_counts[IN_B] == 1 && !pair->is_repeated;
}

static void check_host(const struct placing *placing, const struct layer_pair *pair,
                       struct weight *weight, struct weight *host)
{
    const struct layer_pair *other = pair_of(placing, host);
    if (other == pair || is_neutral(weight) || is_neutral(host) ||
        are_table_and_kernel(weight, host))
        return;
    bool is_sure = !weight->has_double && weight_varies(host) && !weight->hints.site.is_shared &&
                   !host->hints.site.is_shared;
    if (other && is_sure)
        misplace(weight, workspace_printf(placing->work,
                                          "B has it in the layer of %s; move it to that of %s",
                                          other->principal->path.data, pair->principal->path.data));
    else if (adjoins_layer(placing, pair, weight, host))
        return;
    else if (is_sure && is_added_elsewhere(pair, weight, host))
        misplace(weight,
                 workspace_printf(placing->work,
                                  "B adds it elsewhere; add it right after the step that takes %s",
                                  pair->principal->path.data));
    else if (!is_under_own_name(weight))
        leave_open(weight, "B does not show that it is in the same layer as the rest");
}

/* Untrained normalizations are all alike, so it only matters that B has none left over. A head that
 * is tied goes with its table, and the rows that are cut from a table have no layer of their own.
 */
static bool needs_no_layer(const struct placing *placing, struct weight *weight)
{
    const struct weight *host = weight->partners[0];
    struct model_side *b = placing->sides[IN_B];
    if (weight->hints.use.kind == USE_UNUSED || b->hints.wiring->node_count == 1)
        return weight->hints.use.kind == USE_UNUSED;
    if (is_neutral(weight))
        return layer_of(placing, weight)->node && !index_find_spare(&b->index, weight->elements);
    return weight->finding.how & HOW_CUT ||
           (are_table_and_kernel(weight, host) && host->hints.site.is_shared);
}

static void check_without_layer(const struct placing *placing, struct weight *weight)
{
    const struct weight *other = whose_name_it_has(weight);
    if (other && !layer_of(placing, weight)->node)
        misplace(weight, advice_on_names(placing, other));
    else if (!is_under_own_name(weight) && !needs_no_layer(placing, weight))
        leave_open(weight, weight->has_double
                               ? "it is equal to other weights, so its own place is not known"
                               : "the files do not show which layer of B is its own");
}

static void check_fold(const struct placing *placing, struct weight *weight)
{
    const struct layer_pair *pair = pair_of(placing, weight->carrier);
    bool is_of_other_layer =
        weight->hints.site.layer && weight->hints.site.layer != weight->carrier->hints.site.layer;
    if (pair && weight->partner_count && weight->hints.job != JOB_GAMMA &&
        weight->hints.job != JOB_VARIANCE)
        check_host(placing, pair, weight, weight->partners[weight->partner_count - 1]);
    if (is_of_other_layer && !layer_of(placing, weight)->node)
        leave_open(weight, "A does not record that it may be folded there");
}

void check_layer(const struct placing *placing, struct weight *weight)
{
    const struct layer_pair *pair = pair_of(placing, weight);
    if (weight->carrier && weight->carrier != weight) {
        check_fold(placing, weight);
        return;
    }
    if (!pair) {
        check_without_layer(placing, weight);
        return;
    }
    for (size_t i = 0; i < weight->piece_count; i++)
        if (weight->pieces[i].varies || weight->piece_count == 1)
            check_host(placing, pair, weight, weight->pieces[i].host);
    bool has_moved = weight == pair->principal || (weight->namesake && !is_under_own_name(weight));
    if (pair->placement == PLACEMENT_WRONG && has_moved)
        misplace(weight, pair->remark);
    else if (pair->placement == PLACEMENT_WRONG)
        leave_open(weight, "its layer is misplaced");
    else if (pair->placement == PLACEMENT_UNCHECKED)
        leave_open(weight, pair->remark);
}
