/* Pairs whole weights whose corners do not lead to each other, by their profiles. Each weight is
 * tried against a few that are nearest, so thousands of one shape are not compared pair by pair. */
#include "analysis/match/steps.h"

#include "analysis/match/compare/confirm.h"
#include "analysis/match/compare/sample.h"
#include "analysis/match/search/profile.h"
#include "analysis/match/settle.h"
#include "analysis/match/sizes.h"

#define WINDOW 1024 /* profiles on either side of a weight's sum */
#define MOST_NEAREST 32
#define FEWEST_NEAREST 3
#define TRIES_IN_ALL 8192 /* shared out among the weights, within those two */

struct profiles {
    struct buffer of_a;
    struct buffer of_b; /* by size, then by sum */
    size_t tries;
};

static void profiles_free(struct profiles *profiles)
{
    buffer_free(&profiles->of_a);
    buffer_free(&profiles->of_b);
}

static int by_size_and_sum(const void *first, const void *second)
{
    const struct profile *a = first;
    const struct profile *b = second;
    int order = ORDER(a->weight->elements, b->weight->elements);
    order = order ? order : ORDER(a->sum, b->sum);
    return order ? order : ORDER(a->weight, b->weight);
}

static void take_one(void *context, size_t n)
{
    profile_take(&((struct profile *)context)[n]);
}

static void take_all(struct workspace *work, struct buffer *buffer)
{
    struct profile *profiles = BUFFER_ITEMS(buffer, struct profile);
    size_t count = BUFFER_COUNT(buffer, struct profile);
    for (size_t i = 0; i < count; i++)
        work->options.progress->total +=
            weight_bytes(profiles[i].weight, profiles[i].weight->elements);
    if (workspace_buffer_ok(work, buffer))
        workspace_run(work, count, take_one, profiles);
}

static void take_profiles(struct profiles *profiles, struct model_side *a, struct model_side *b,
                          bool only_near)
{
    AUTO(buffer_free) struct buffer sizes = {0};
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        /* Even without a candidate it is read, so that damage is not taken for a loss. */
        if (weight_is_open(weight) && weight->elements && (weight->was_near || !only_near)) {
            BUFFER_PUSH(&profiles->of_a, ((struct profile){weight}));
            BUFFER_PUSH(&sizes, weight->elements);
        }
    }
    sort_distinct(&sizes);
    for (struct weight *weight = b->weights; weight < b->weights + b->count; weight++)
        if (weight_is_open(weight) && has_size(&sizes, weight->elements))
            BUFFER_PUSH(&profiles->of_b, ((struct profile){weight}));
    workspace_buffer_ok(a->work, &sizes);
    take_all(a->work, &profiles->of_a);
    take_all(a->work, &profiles->of_b);
    sort_items(profiles->of_b.data, BUFFER_COUNT(&profiles->of_b, struct profile),
               sizeof(struct profile), by_size_and_sum);
    size_t share = TRIES_IN_ALL / MAX(BUFFER_COUNT(&profiles->of_a, struct profile), 1);
    profiles->tries = MAX(MIN(share, MOST_NEAREST), FEWEST_NEAREST);
}

struct neighbours {
    const struct profile *nearest[MOST_NEAREST + 1];
    double distances[MOST_NEAREST + 1];
    size_t count;
};

static struct neighbours neighbours_of(const struct profiles *profiles, const struct profile *a)
{
    const struct profile *of_b = BUFFER_ITEMS(&profiles->of_b, struct profile);
    size_t count = BUFFER_COUNT(&profiles->of_b, struct profile);
    size_t middle = 0;
    for (size_t high = count; middle < high;) {
        size_t at = middle + (high - middle) / 2;
        if (by_size_and_sum(&of_b[at], a) < 0)
            middle = at + 1;
        else
            high = at;
    }
    struct neighbours found = {0};
    for (size_t i = middle - MIN(middle, WINDOW); i < MIN(middle + WINDOW, count); i++) {
        if (of_b[i].weight->elements != a->weight->elements || !weight_is_open(of_b[i].weight))
            continue;
        double distance = profile_distance(a, &of_b[i]);
        size_t at = found.count;
        for (; at && found.distances[at - 1] > distance; at--) {
            found.distances[at] = found.distances[at - 1];
            found.nearest[at] = found.nearest[at - 1];
        }
        found.distances[at] = distance;
        found.nearest[at] = &of_b[i];
        found.count = MIN(found.count + 1, profiles->tries);
    }
    return found;
}

typedef void neighbour_visitor(const struct profile *a, const struct neighbours *neighbours,
                               struct channel_counts flattened);

static void visit_open(const struct profiles *profiles, struct model_side *b,
                       neighbour_visitor *visit)
{
    const struct profile *of_a = BUFFER_ITEMS(&profiles->of_a, struct profile);
    size_t count = BUFFER_COUNT(&profiles->of_a, struct profile);
    for (size_t i = 0; i < count && workspace_spend(b->work, 1); i++) {
        if (!weight_is_open(of_a[i].weight))
            continue;
        struct neighbours neighbours = neighbours_of(profiles, &of_a[i]);
        visit(&of_a[i], &neighbours, b->index.flattened);
    }
}

static void pair_with_equal(const struct profile *a, const struct neighbours *neighbours,
                            struct channel_counts flattened)
{
    for (size_t i = 0; i < neighbours->count; i++) {
        struct pairing pairing = {whole_part(a->weight),
                                  whole_part(neighbours->nearest[i]->weight)};
        if (pairing_find_layout(&pairing, flattened)) {
            settle_pairing(&pairing);
            return;
        }
    }
}

void pair_by_profile(struct model_side *a, struct model_side *b)
{
    AUTO(profiles_free) struct profiles profiles = {0};
    step_begin(a, b, UINT64_MAX / 2);
    take_profiles(&profiles, a, b, true);
    visit_open(&profiles, b, pair_with_equal);
}

static void settle_as_shuffled(struct weight *a, struct weight *b)
{
    struct finding finding = {
        VERDICT_SUSPECT, .reason = "the values are all there, in an order that nothing explains"};
    settle(a, finding, &b, 1);
    claim(b, finding, &a, 1);
}

static void pair_with_like(const struct profile *a, const struct neighbours *neighbours,
                           struct channel_counts flattened)
{
    struct pairing likest = {0};
    double greatest = 0;
    for (size_t i = 0; i < neighbours->count && greatest < 0.9; i++) {
        const struct profile *b = neighbours->nearest[i];
        struct pairing pairing = {whole_part(a->weight), whole_part(b->weight)};
        if (a->hash == b->hash) {
            settle_as_shuffled(a->weight, b->weight);
            return;
        }
        double likeness = pairing_liken(&pairing, flattened);
        if (likeness > greatest) {
            likest = pairing;
            greatest = likeness;
        }
    }
    if (greatest) {
        pairing_confirm_now(&likest);
        if (likest.deviation.compared)
            settle_pairing(&likest);
    } else if (neighbours->count && profiles_hold_same_values(a, neighbours->nearest[0])) {
        settle_as_shuffled(a->weight, neighbours->nearest[0]->weight);
    }
}

void explain_by_profile(struct model_side *a, struct model_side *b)
{
    AUTO(profiles_free) struct profiles profiles = {0};
    step_begin(a, b, UINT64_MAX / 2);
    take_profiles(&profiles, a, b, false);
    visit_open(&profiles, b, pair_with_like);
}
