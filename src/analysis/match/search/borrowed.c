/* Equal weights may share a counterpart, but not to cover for one of them that arrived changed. */
#include "analysis/match/steps.h"

#include "analysis/match/settle.h"

static bool borrows(struct weight *weight)
{
    if (weight->finding.placement == PLACEMENT_CONFIRMED ||
        weight->finding.verdict > VERDICT_ROUNDED || !weight->partner_count || !weight->elements)
        return false;
    if (weight->finding.how & (HOW_SPLIT | HOW_JOINED))
        return weight_is_constant(weight);
    const struct weight *host = weight->partners[0];
    return host->partner_count && host->partners[0] != weight;
}

/* Unless a converter made it up, a spare tensor of the weight's size may be its true counterpart.
 */
static void doubt_for_spare(struct weight *weight, struct model_side *b)
{
    struct index_entry *entry = index_find_spare(&b->index, weight->elements);
    if (!entry || entry->part.weight->rank != weight->rank)
        return;
    /* An untrained model has many vectors of ones and of zeros, so that some are left over. */
    if (weight_is_constant(weight) && weight_is_all(entry->part.weight, weight->first.value))
        return;
    index_take(&b->index, entry);
    weight->finding.verdict = VERDICT_SUSPECT;
    weight->finding.reason =
        workspace_printf(b->work, "shares its counterpart, while %s has its size and other values",
                         entry->part.weight->path.data);
}

void doubt_borrowed(struct model_side *a, struct model_side *b)
{
    if (!side_has_open(b))
        return;
    for (size_t i = 0; i < a->count && workspace_spend(a->work, 1); i++) {
        struct weight *weight = &a->weights[i];
        struct part part = whole_part(weight);
        struct counterpart found;
        if (!borrows(weight))
            continue;
        if (index_find_near_copy(&b->index, &part, &found)) {
            index_take(&b->index, found.entry);
            settle_pairing(&found.pairing);
        } else if (!b->hints.may_invent_constants) {
            doubt_for_spare(weight, b);
        }
    }
}
