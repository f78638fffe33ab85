/* Equal tensors are common: biases of zeros, tied tables, layers that were cloned. The search pairs
 * a weight with any of them, and a placement has to be judged by the one that fits best. */
#include "analysis/match/placement/placement.h"
#include "analysis/match/settle.h"

struct sample {
    struct weight *weight;
    union {
        double values[3];
        char bytes[3 * sizeof(double)]; /* which have an order even if a value is NaN */
    };
};

static int sample_order(const void *a, const void *b)
{
    const struct sample *first = a;
    const struct sample *second = b;
    if (first->weight->elements != second->weight->elements)
        return ORDER(first->weight->elements, second->weight->elements);
    int order = memcmp(first->bytes, second->bytes, sizeof first->bytes);
    return order ? order
                 : ORDER(first->weight->hints.use.kind == USE_TABLE,
                         second->weight->hints.use.kind == USE_TABLE);
}

void note_doubles(struct model_side *a)
{
    AUTO(buffer_free) struct buffer list = {0};
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        if (!has_passed(weight) || !weight->elements)
            continue;
        struct sample sample = {.weight = weight,
                                .values = {weight->first.value,
                                           weight_at(weight, weight->elements / 2).value,
                                           weight->last.value}};
        weight->has_double = !weight_varies(weight);
        BUFFER_PUSH(&list, sample);
    }
    struct sample *samples = BUFFER_ITEMS(&list, struct sample);
    size_t count = workspace_buffer_ok(a->work, &list) ? BUFFER_COUNT(&list, struct sample) : 0;
    sort_items(samples, count, sizeof *samples, sample_order);
    for (size_t i = 1; i < count; i++) {
        if (sample_order(&samples[i - 1], &samples[i]) != 0)
            continue;
        samples[i - 1].weight->has_double = true;
        samples[i].weight->has_double = true;
    }
}

/* Settles the weight anew if the part is equal to it. */
static bool move_to(struct weight *weight, struct part part)
{
    struct pairing pairing = {.a = whole_part(weight), .b = part};
    if (part.elements != weight->elements || part.weight->fault ||
        !pairing_find_layout(&pairing, (struct channel_counts){0}) || pairing.layout.doubt)
        return false;
    settle_pairing(&pairing);
    return true;
}

/* For a weight that is equal to others by chance, and whose own place in B has other values. */
static void settle_as_changed(struct weight *weight, struct weight *place)
{
    struct pairing pairing = {.a = whole_part(weight), .b = whole_part(place)};
    if (place->elements != weight->elements || place->fault || place->is_opaque ||
        place->finding.verdict == VERDICT_FOLDED)
        return;
    pairing_keep_order(&pairing);
    if (!pairing_confirm_now(&pairing) && pairing.deviation.compared)
        settle_pairing(&pairing);
}

static bool has_same_job(const struct weight *wanted, const struct weight *candidate)
{
    return !jobs_conflict(wanted, candidate) && !are_table_and_kernel(wanted, candidate);
}

void choose_by_name_and_job(struct placing *placing)
{
    struct model_side *a = placing->sides[IN_A];
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        struct weight *namesake = weight->namesake;
        if (!is_kept(weight) || !weight->elements || !workspace_spend(placing->work, 1))
            continue;
        if (namesake && has_same_job(weight, namesake) && !is_under_own_name(weight) &&
            !move_to(weight, whole_part(namesake)) && placing->names_agree &&
            weight->hints.site.has_given_name &&
            (!weight_varies(weight) || (weight->has_double && weight_is_open(namesake))))
            settle_as_changed(weight, namesake);
        struct part part = whole_part(weight);
        struct counterpart found;
        if (is_kept(weight) && !has_same_job(weight, weight->partners[0]) &&
            index_find_fitting(&placing->sides[IN_B]->index, &part, has_same_job, &found) &&
            !found.pairing.layout.doubt)
            settle_pairing(&found.pairing);
    }
}

/* The part of a vector of B that would do the weight's job; or one without a weight. */
static struct part place_for(const struct weight *weight, struct weight *candidate)
{
    struct axes axes = candidate->hints.use.axes;
    enum projection own = weight->hints.site.projection;
    enum projection other = candidate->hints.site.projection;
    if (!kind_is_vector(candidate->hints.use.kind) || jobs_conflict(weight, candidate) ||
        projections_conflict(own, other))
        return (struct part){0};
    if (candidate->elements == weight->elements)
        return whole_part(candidate);
    bool holds_three = has_axis(axes, AXIS_PROJECTIONS) && candidate->rank == 1 &&
                       candidate->elements == 3 * weight->elements;
    if (!holds_three || !own || own > PROJECTION_VALUE)
        return (struct part){0};
    return (struct part){.weight = candidate,
                         .elements = weight->elements,
                         .offset = (own - PROJECTION_QUERY) * weight->elements,
                         .length = weight->elements};
}

static void choose_among_members(struct placing *placing, const struct layer_pair *pair,
                                 struct weight *weight)
{
    struct part place = {0};
    size_t place_count = 0;
    for (size_t i = 0; i < pair->member_counts[IN_B] && workspace_spend(placing->work, 1); i++) {
        struct part part = place_for(weight, pair->members[IN_B][i]);
        if (!part.weight)
            continue;
        if (move_to(weight, part))
            return;
        place = part;
        place_count++;
    }
    if (place_count == 1 && pair->layer_counts[IN_B] == 1 && !place.length &&
        !weight_varies(weight))
        settle_as_changed(weight, place.weight);
}

/* The biases of a recurrent layer are judged together. */
void choose_by_layer(struct placing *placing, struct layer_pair *pair)
{
    for (size_t i = 0; i < pair->member_counts[IN_A]; i++) {
        struct weight *weight = pair->members[IN_A][i];
        struct use use = weight->hints.use;
        if (is_kept(weight) && kind_is_vector(use.kind) && !op_is_recurrent(use.op) &&
            weight->elements &&
            (weight->has_double || pair_of(placing, weight->partners[0]) != pair))
            choose_among_members(placing, pair, weight);
    }
}

void renew_claims(struct placing *placing)
{
    struct model_side *a = placing->sides[IN_A];
    struct model_side *b = placing->sides[IN_B];
    for (struct weight *weight = b->weights; weight < b->weights + b->count; weight++)
        if (weight->finding.verdict <= VERDICT_ROUNDED)
            settle(weight, (struct finding){.verdict = VERDICT_MISSING}, NULL, 0);
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++)
        for (size_t i = 0; i < weight->partner_count; i++)
            claim(weight->partners[i], weight->finding, &weight, 1);
    index_refresh(&b->index);
}
