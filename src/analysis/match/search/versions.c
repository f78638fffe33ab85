/* Two versions of one model, such as a model and its fine-tune. No conversion lies between them, so
 * there is nothing to search for. */
#include "analysis/match/steps.h"

#include "analysis/match/compare/confirm.h"
#include "analysis/match/settle.h"

#define FEWEST_CHANGED 16 /* fewer take no time to search for, and may be a small conversion */

static bool has_changed(struct weight *weight)
{
    struct weight *namesake = weight->namesake;
    return weight_is_open(weight) && namesake && weight_is_open(namesake) && weight->elements &&
           shape_equal(weight->tensor->shape, namesake->tensor->shape);
}

/* A converter that folds a normalization and keeps its names leaves it constant. */
static bool are_versions(const struct model_side *a)
{
    size_t open = 0;
    size_t changed = 0;
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        open += weight_is_open(weight);
        changed +=
            has_changed(weight) && weight->namesake->first.value != weight->namesake->last.value;
    }
    return changed >= FEWEST_CHANGED && changed >= open - open / 8;
}

static size_t count_open_variances(const struct model_side *side)
{
    size_t count = 0;
    for (const struct weight *weight = side->weights; weight < side->weights + side->count;
         weight++)
        count += weight_is_open(weight) && weight->hints.job == JOB_VARIANCE &&
                 weight->first.value != weight->last.value;
    return count;
}

bool keeps_its_norms(const struct model_side *a, const struct model_side *b)
{
    size_t count = count_open_variances(a);
    return count >= FEWEST_CHANGED && count == count_open_variances(b);
}

void pair_versions(struct model_side *a, struct model_side *b)
{
    AUTO(buffer_free) struct buffer list = {0};
    struct workspace *work = a->work;
    if (!are_versions(a))
        return;
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (!has_changed(weight))
            continue;
        struct pairing pairing = {.a = whole_part(weight), .b = whole_part(weight->namesake)};
        pairing_keep_order(&pairing);
        BUFFER_PUSH(&list, pairing);
    }
    size_t count = pairings_confirm(work, &list);
    const struct pairing *pairings = BUFFER_ITEMS(&list, struct pairing);
    for (size_t i = 0; i < count; i++)
        if (pairings[i].deviation.compared)
            settle_pairing(&pairings[i]);
    work->is_another_version = true;
}
