/* Pairs whole weights whose corners do not lead to each other, by their profiles. Each weight is
 * tried against a few that are nearest, so thousands of one shape are not compared pair by pair. */
#include "analysis/match/steps.h"

#include "analysis/match/compare/confirm.h"
#include "analysis/match/compare/sample.h"
#include "analysis/match/settle.h"
#include "base/sizes.h"

#define BLOCK 4096
#define MOST_SORTED ((uint64_t)1 << 20)
#define WINDOW 1024 /* profiles on either side of a weight's sum */
#define MOST_NEAREST 32
#define FEWEST_NEAREST 3
#define TRIES_IN_ALL 8192 /* shared out, so each weight gets FEWEST_NEAREST to MOST_NEAREST */

/* A fingerprint of all the elements of a weight, whatever their order. */
struct profile {
    struct weight *weight;
    uint64_t hash; /* equal for equal values */
    /* Of the finite elements. Noise moves each of these by about its own size, and so they can be
     * added up into one distance. */
    double sum; /* over the square root of their number */
    double l2;
    double min;
    double max;
};

static uint64_t hash_of(double value)
{
    uint64_t bits;
    value = isnan(value) ? NAN : value + 0.0; /* the sum turns -0 into 0 */
    memcpy(&bits, &value, sizeof bits);
    bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15U;
    return (bits ^ bits >> 29) * 0xD6E8FEB86659FD93U;
}

/* A job: reads the weight of the n-th profile, and fills in its other fields. */
static void profile_take(void *profiles, size_t n)
{
    struct profile *profile = (struct profile *)profiles + n;
    struct weight *weight = profile->weight;
    struct profile sums = {.weight = weight, .min = INFINITY, .max = -INFINITY};
    struct real reals[BLOCK];
    for (uint64_t first = 0; first < weight->elements; first += BLOCK) {
        size_t count = MIN(weight->elements - first, BLOCK);
        if (!weight_read(weight, first, count, reals))
            break;
        for (size_t i = 0; i < count; i++) {
            double value = isfinite(reals[i].value) ? reals[i].value : 0;
            sums.hash += hash_of(reals[i].value);
            sums.sum += value;
            sums.l2 += value * value;
            sums.min = MIN(sums.min, value);
            sums.max = MAX(sums.max, value);
        }
        weight->work->options.progress->done += count * weight_element_size(weight);
    }
    sums.sum = isfinite(sums.sum) ? sums.sum / sqrt((double)weight->elements) : 0;
    sums.l2 = sqrt(sums.l2);
    *profile = sums;
}

static double squared_gap(double a, double b)
{
    return isfinite(a - b) ? (a - b) * (a - b) : 0;
}

static double profile_distance(const struct profile *a, const struct profile *b)
{
    double spread = squared_gap(a->sum, b->sum) + squared_gap(a->l2, b->l2) +
                    squared_gap(a->min, b->min) + squared_gap(a->max, b->max);
    double corners = squared_gap(a->weight->first.value, b->weight->first.value) +
                     squared_gap(a->weight->last.value, b->weight->last.value);
    /* One wrong element can spoil the spread, and another order the corners. */
    return a->hash == b->hash ? 0 : 2 * MIN(spread, corners) + (spread + corners) / 64;
}

static int by_value(const void *first, const void *second)
{
    double a = ((const struct real *)first)->value;
    double b = ((const struct real *)second)->value;
    if (isnan(a) || isnan(b))
        return ORDER(isnan(a) != 0, isnan(b) != 0);
    return ORDER(a, b);
}

/* Sorting mixes the channels, so each element of a quantized weight gets the largest bound. */
static struct real *read_sorted(struct weight *weight)
{
    struct real *reals = malloc(weight->elements * sizeof *reals);
    if (!reals || !weight_read(weight, 0, weight->elements, reals)) {
        free(reals);
        return NULL;
    }
    double bound = 0;
    for (size_t i = 0; weight_is_quantized(weight) && i < weight->elements; i++)
        bound = MAX(bound, reals[i].bound);
    for (size_t i = 0; i < weight->elements; i++)
        reals[i].bound = MAX(bound, reals[i].bound);
    qsort(reals, weight->elements, sizeof *reals, by_value);
    return reals;
}

/* Whether both hold the same values, in any order, as far as rounding allows. */
static bool profiles_hold_same_values(const struct profile *a, const struct profile *b)
{
    struct part parts[2] = {whole_part(a->weight), whole_part(b->weight)};
    enum leeway leeway = leeway_between(&parts[0], &parts[1]);
    uint64_t count = a->weight->elements;
    double range = a->max - a->min;
    if (a->hash == b->hash)
        return true;
    /* Large samples of one distribution are all alike once sorted, but their sums are not. */
    if (leeway == LEEWAY_NONE || weight_has_blocks(a->weight) || weight_has_blocks(b->weight) ||
        count > MOST_SORTED || fabs(a->sum - b->sum) + fabs(a->l2 - b->l2) > range / 100)
        return false;
    AUTO(free_pointer) struct real *a_sorted = read_sorted(a->weight);
    AUTO(free_pointer) struct real *b_sorted = read_sorted(b->weight);
    if (!a_sorted || !b_sorted)
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (!reals_agree(a->weight->work, leeway, a_sorted[i], b_sorted[i]))
            return false;
    return true;
}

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
    if (a->weight->elements != b->weight->elements)
        return ORDER(a->weight->elements, b->weight->elements);
    if (a->sum != b->sum)
        return ORDER(a->sum, b->sum);
    return ORDER(a->weight, b->weight);
}

static void take_all(struct workspace *work, struct buffer *buffer)
{
    struct profile *profiles = BUFFER_ITEMS(buffer, struct profile);
    size_t count = BUFFER_COUNT(buffer, struct profile);
    for (size_t i = 0; i < count; i++)
        work->options.progress->total +=
            weight_bytes(profiles[i].weight, profiles[i].weight->elements);
    if (workspace_buffer_ok(work, buffer))
        workspace_run(work, count, profile_take, profiles);
}

static void take_profiles(struct profiles *profiles, struct model_side *a, struct model_side *b,
                          bool only_near)
{
    AUTO(buffer_free) struct buffer sizes = {0};
    for (struct weight *weight = a->weights; weight < a->weights + a->count; weight++) {
        /* Even without a candidate it is read, so that damage is not taken for a loss. */
        if (weight_is_open(weight) && weight->elements && (weight->was_near || !only_near)) {
            BUFFER_PUSH(&profiles->of_a, ((struct profile){.weight = weight}));
            BUFFER_PUSH(&sizes, weight->elements);
        }
    }
    sort_distinct(&sizes);
    for (struct weight *weight = b->weights; weight < b->weights + b->count; weight++)
        if (weight_is_open(weight) && has_size(&sizes, weight->elements))
            BUFFER_PUSH(&profiles->of_b, ((struct profile){.weight = weight}));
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
        struct pairing pairing = {.a = whole_part(a->weight),
                                  .b = whole_part(neighbours->nearest[i]->weight)};
        if (pairing_find_layout(&pairing, flattened)) {
            settle_pairing(&pairing);
            return;
        }
    }
}

void pair_by_profile(struct model_side *a, struct model_side *b)
{
    AUTO(profiles_free) struct profiles profiles = {0};
    take_profiles(&profiles, a, b, true);
    visit_open(&profiles, b, pair_with_equal);
}

static void settle_as_shuffled(struct weight *a, struct weight *b)
{
    struct finding finding = {.verdict = VERDICT_SUSPECT,
                              .reason =
                                  "the values are all there, in an order that nothing explains"};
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
        struct pairing pairing = {.a = whole_part(a->weight), .b = whole_part(b->weight)};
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
    take_profiles(&profiles, a, b, false);
    visit_open(&profiles, b, pair_with_like);
}
