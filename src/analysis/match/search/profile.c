#include "analysis/match/search/profile.h"

#include "analysis/match/compare/part.h"

#define BLOCK 4096
#define MOST_SORTED ((uint64_t)1 << 20)

static uint64_t hash_of(double value)
{
    uint64_t bits;
    value = isnan(value) ? NAN : value + 0.0; /* the sum turns -0 into 0 */
    memcpy(&bits, &value, sizeof bits);
    bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15U;
    return (bits ^ bits >> 29) * 0xD6E8FEB86659FD93U;
}

void profile_take(struct profile *profile)
{
    struct weight *weight = profile->weight;
    struct profile sums = {weight, .min = INFINITY, .max = -INFINITY};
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

static double squared(double a, double b)
{
    return isfinite(a - b) ? (a - b) * (a - b) : 0;
}

double profile_distance(const struct profile *a, const struct profile *b)
{
    double spread = squared(a->sum, b->sum) + squared(a->l2, b->l2) + squared(a->min, b->min) +
                    squared(a->max, b->max);
    double corners = squared(a->weight->first.value, b->weight->first.value) +
                     squared(a->weight->last.value, b->weight->last.value);
    /* One wrong element can spoil all of the first, and another order all of the second. */
    return a->hash == b->hash ? 0 : 2 * MIN(spread, corners) + (spread + corners) / 64;
}

static int by_value(const void *first, const void *second)
{
    double a = ((const struct real *)first)->value;
    double b = ((const struct real *)second)->value;
    return isnan(a) || isnan(b) ? ORDER(!!isnan(a), !!isnan(b)) : ORDER(a, b);
}

/* Gives all the largest bound if they are quantized, since sorting mixes the channels. */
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

bool profiles_hold_same_values(const struct profile *a, const struct profile *b)
{
    struct part parts[2] = {whole_part(a->weight), whole_part(b->weight)};
    enum leeway leeway = leeway_between(&parts[0], &parts[1]);
    uint64_t count = a->weight->elements;
    double range = a->max - a->min;
    if (a->hash == b->hash)
        return true;
    /* Large samples of one distribution are all alike once sorted, but their sums are not. */
    if (leeway == LEEWAY_NONE || count > MOST_SORTED ||
        fabs(a->sum - b->sum) + fabs(a->l2 - b->l2) > range / 100)
        return false;
    AUTO(free_pointer) struct real *a_sorted = read_sorted(a->weight);
    AUTO(free_pointer) struct real *b_sorted = read_sorted(b->weight);
    for (uint64_t i = 0; a_sorted && b_sorted && i < count; i++)
        if (!reals_agree(a->weight->work, leeway, a_sorted[i], b_sorted[i]))
            return false;
    return a_sorted && b_sorted;
}
