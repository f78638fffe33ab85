/* Most weights arrive whole. Counterparts are proposed for a batch of them, one after another, and
 * then confirmed on all cores. */
#include "analysis/match/steps.h"

#include "analysis/match/compare/confirm.h"
#include "analysis/match/settle.h"

#define BATCH 2048
#define FEWEST_SHARED 16
#define FEW_DIFFERING 64 /* one element in so many */

static void confirm_one(void *context, size_t n)
{
    pairing_confirm(&((struct pairing *)context)[n]);
}

/* A counterpart may stand for several weights only if those are equal, or as good as equal: biases
 * that are added together get the same gradients. Otherwise a tolerance, or the coarse steps of a
 * few elements, would hide that one of two like weights is lost. */
static bool may_share(const struct pairing *pairing)
{
    const struct weight *b = pairing->b.weight;
    if (!b->partner_count || (pairing->deviation.largest == 0 && b->finding.deviation.largest == 0))
        return true;
    if (!pairing->deviation.needs_tolerance && !b->finding.deviation.needs_tolerance &&
        b->elements >= FEWEST_SHARED)
        return true;
    struct pairing twins = {.a = pairing->a, .b = whole_part(b->partners[0])};
    return pairing_find_layout(&twins, (struct channel_counts){0}) && twins.deviation.largest == 0;
}

static void settle_batch(struct workspace *work, struct buffer *batch)
{
    struct pairing *pairings = BUFFER_ITEMS(batch, struct pairing);
    size_t count = BUFFER_COUNT(batch, struct pairing);
    if (workspace_buffer_ok(work, batch))
        workspace_run(work, count, confirm_one, pairings);
    for (size_t i = 0; i < count && !work->failed; i++) {
        const struct deviation *deviation = &pairings[i].deviation;
        struct weight *weight = pairings[i].a.weight;
        if (deviation->compared != weight->elements)
            continue;
        if (deviation->differing)
            weight->is_close = deviation->differing <= weight->elements / FEW_DIFFERING;
        else if (may_share(&pairings[i]))
            settle_pairing(&pairings[i]);
    }
    batch->size = 0;
}

void pair_wholes(struct model_side *a, struct model_side *b)
{
    struct workspace *work = a->work;
    AUTO(buffer_free) struct buffer batch = {0};
    for (size_t i = 0; i < a->count; i++)
        if (weight_is_open(&a->weights[i]))
            work->options.progress->total += weight_bytes(&a->weights[i], a->weights[i].elements);
    for (size_t i = 0; i < a->count && workspace_spend(work, 1); i++) {
        struct weight *weight = &a->weights[i];
        if (!weight_is_open(weight))
            continue;
        struct part part = whole_part(weight);
        struct counterpart found = {0};
        if (index_propose(&b->index, &part, &found)) {
            index_take(&b->index, found.entry);
            BUFFER_PUSH(&batch, found.pairing);
        } else {
            work->options.progress->total -= weight_bytes(weight, weight->elements);
        }
        weight->was_near = found.had_candidates;
        if (BUFFER_COUNT(&batch, struct pairing) == BATCH)
            settle_batch(work, &batch);
    }
    settle_batch(work, &batch);
}
