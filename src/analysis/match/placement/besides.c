/* What B has besides A's weights. It fails if it changes a layer that came from A. */
#include "analysis/match/placement/placement.h"
#include "analysis/match/settle.h"
#include "model/words.h"

static bool is_spare(struct weight *weight)
{
    return weight->is_weight && weight->elements && weight_is_open(weight) && !weight->is_opaque;
}

/* Otherwise the weight may be the counterpart of one that is missing. */
static bool has_arrived_whole(const struct layer_pair *pair)
{
    for (size_t i = 0; i < pair->member_counts[IN_A]; i++) {
        enum verdict verdict = pair->members[IN_A][i]->finding.verdict;
        if (!verdict_passes(verdict) && verdict != VERDICT_MISPLACED)
            return false;
    }
    return true;
}

static void object_to(struct weight *weight, const char *reason)
{
    weight->finding.placement = PLACEMENT_WRONG;
    weight->finding.reason = reason;
}

static bool has_misplaced(const struct layer_pair *pair)
{
    for (size_t i = 0; i < pair->member_counts[IN_A]; i++)
        if (pair->members[IN_A][i]->finding.verdict == VERDICT_MISPLACED)
            return true;
    return false;
}

/* A graph may keep one copy of equal vectors for several layers, and only the first is known to
 * have it. A recurrent layer's may be one for each gate. */
static bool may_be_shared_in_a(const struct placing *placing, struct weight *weight)
{
    const struct model_side *a = placing->sides[IN_A];
    for (size_t i = 0; i < a->count && workspace_spend(placing->work, cost_of_skipping(i)); i++) {
        struct weight *shared = &a->weights[i];
        if (!shared->hints.site.is_shared || shared->rank > 1 || !shared->elements ||
            weight->elements % shared->elements)
            continue;
        for (uint64_t at = 0; at < weight->elements; at += shared->elements)
            if (shared->first.value != 0 && weight_at(weight, at).value == shared->first.value)
                return true;
    }
    return false;
}

static void check_layer_of(const struct placing *placing, const struct layer_pair *pair,
                           struct weight *weight)
{
    enum use_kind kind = weight->hints.use.kind;
    const char *layer = pair->principal->path.data;
    if (!kind_is_vector(kind) || is_neutral(weight) || !has_arrived_whole(pair) ||
        may_be_shared_in_a(placing, weight))
        return;
    if (!pair->has_checked_biases)
        object_to(weight, workspace_printf(placing->work,
                                           "the layer of %s has no such %s in A; take it out",
                                           layer, use_kind_name(kind)));
    else if (has_misplaced(pair))
        object_to(weight, workspace_printf(
                              placing->work,
                              "it is a second bias for the layer of %s; set it to zero", layer));
}

/* A scale for a kernel, say, that only the code of B knows what to do with. */
static void check_module_of(const struct placing *placing, const struct weight *extra)
{
    AUTO(buffer_free) struct buffer path = {0};
    buffer_add_span(&path, scope_of(extra->path));
    buffer_add_text(&path, ".weight");
    const struct weight *host = workspace_buffer_ok(placing->work, &path)
                                    ? side_find(placing->sides[IN_B], buffer_span(&path))
                                    : NULL;
    for (size_t i = 0; host && i < host->partner_count; i++)
        leave_open(host->partners[i],
                   workspace_printf(placing->work, "B's layer has %s besides", extra->path.data));
}

/* A model that ties its head to its table stores only the table. */
static bool may_be_tied_head(const struct placing *placing, const struct weight *table,
                             const struct weight *head)
{
    bool is_known_untied = layer_of(placing, table)->node && !table->hints.site.is_shared;
    if (table->hints.use.kind != USE_TABLE || table->hints.site.holds_positions ||
        table->rank != 2 || head->rank != 2 || table->elements != head->elements || is_known_untied)
        return false;
    return head->dims[0] == table->dims[0] || head->dims[0] == table->dims[1];
}

/* A head of A's whose only counterpart is a table, which B uses for nothing else. */
static bool stands_in_table(const struct weight *weight)
{
    if (weight->partner_count != 1 || weight->hints.use.kind != USE_KERNEL)
        return false;
    const struct weight *host = weight->partners[0];
    return are_table_and_kernel(weight, host) && !host->hints.site.is_shared;
}

static void check_head(const struct placing *placing, struct weight *head)
{
    const struct model_side *a = placing->sides[IN_A];
    struct weight *table = NULL;
    struct weight *tied_head = NULL;
    bool has_own_head = false;
    for (size_t i = 0; i < a->count && workspace_spend(placing->work, cost_of_skipping(i)); i++) {
        struct weight *weight = &a->weights[i];
        if (weight->elements != head->elements)
            continue;
        if (!has_passed(weight))
            return;
        if (stands_in_table(weight))
            tied_head = weight;
        else if (weight->hints.site.is_head && weight->hints.use.kind != USE_TABLE)
            has_own_head = true;
        else if (may_be_tied_head(placing, weight, head))
            table = weight;
    }
    if (tied_head)
        table = tied_head;
    if (!table || (has_own_head && !tied_head))
        return;
    struct pairing pairing = {.a = whole_part(table), .b = whole_part(head)};
    if (pairing_find_layout(&pairing, (struct channel_counts){0}) && !pairing.layout.doubt)
        claim(head, finding_of(&pairing, 1, table), &table, 1);
    else if (!head->fault)
        object_to(head,
                  workspace_printf(
                      placing->work,
                      "A ties its head to its table, and B has another; give it the values of %s",
                      table->path.data));
}

static bool may_be_head(const struct weight *weight)
{
    struct use use = weight->hints.use;
    return use.evidence == EVIDENCE_NAME ? weight->hints.site.is_head
                                         : use.op == LAYER_DENSE && use.kind == USE_KERNEL;
}

void check_besides(const struct placing *placing)
{
    struct model_side *b = placing->sides[IN_B];
    bool *is_new = WORKSPACE_NEW(placing->work, bool, b->hints.wiring->layer_count);
    bool *has_from_a = WORKSPACE_NEW(placing->work, bool, b->hints.wiring->layer_count);
    if (!is_new || !has_from_a)
        return;
    for (struct weight *weight = b->weights; weight < b->weights + b->count; weight++) {
        const struct layer_pair *pair = pair_of(placing, weight);
        if (is_spare(weight) && pair)
            check_layer_of(placing, pair, weight);
        if (is_spare(weight) && !weight->hints.use.kind && is_by_name(weight))
            check_module_of(placing, weight);
        if (is_spare(weight) && may_be_head(weight))
            check_head(placing, weight);
        uint32_t layer = weight->hints.site.layer;
        has_from_a[layer] |=
            !weight_is_open(weight) || weight->finding.placement == PLACEMENT_WRONG;
        is_new[layer] |=
            is_spare(weight) && weight->hints.use.op != LAYER_OTHER && !is_neutral(weight);
    }
    for (size_t layer = 1; layer < b->hints.wiring->layer_count; layer++)
        b->new_layers += is_new[layer] && !has_from_a[layer];
}
