#include "analysis/match/compare/rising.h"

#define MOST_SEEN_WHOLE MIB /* elements; of a larger part, one group in each run is enough */
#define FEWEST_INVERTED 2
#define FEWEST_INVERTED_IN 10000
#define SIGN_GROUP 8

/* These choose several values together, as a point on a grid. */
static bool is_grid(uint32_t dtype)
{
    return dtype >= DTYPE_IQ1_S && dtype <= DTYPE_IQ3_S;
}

static bool has_grid(const struct weight *weight)
{
    return weight->tensor && is_grid(weight->tensor->dtype);
}

/* How many signs in a group of them a grid type may change. Some store only seven of the eight. */
static size_t signs_lost_by(uint32_t dtype)
{
    if (dtype == DTYPE_IQ2_S || dtype == DTYPE_IQ3_S)
        return 0;
    return dtype == DTYPE_IQ1_S || dtype == DTYPE_IQ1_M ? SIGN_GROUP : 1;
}

/* The same between the two sides of a pairing that has a grid. */
static size_t signs_lost(const struct pairing *pairing)
{
    const struct weight *a = pairing->a.weight;
    const struct weight *b = pairing->b.weight;
    if (!weight_is_plain(a) && !weight_is_plain(b))
        return SIGN_GROUP;
    return signs_lost_by((has_grid(a) ? a : b)->tensor->dtype);
}

static bool has_other_signs(const double *a, const double *b, size_t allowed)
{
    for (size_t start = 0; start < SMALLEST_GROUP; start += SIGN_GROUP) {
        size_t changed = 0;
        for (size_t i = start; i < start + SIGN_GROUP; i++)
            changed += a[i] * b[i] < 0;
        if (changed > allowed)
            return true;
    }
    return false;
}

/* Whether each group of one side is a group of the other. Tiles and slabs cut no group either. */
static bool keeps_groups(const struct pairing *pairing)
{
    const struct layout *layout = &pairing->layout;
    const struct loop *inner = &layout->loops[0];
    if (inner->strides[0] != 1 || inner->strides[1] != 1 || inner->length % SMALLEST_GROUP)
        return false;
    for (int i = 1; i < layout->depth; i++)
        if (layout->loops[i].strides[0] % SMALLEST_GROUP ||
            layout->loops[i].strides[1] % SMALLEST_GROUP)
            return false;
    return pairing->a.offset % SMALLEST_GROUP == 0 && pairing->b.offset % SMALLEST_GROUP == 0;
}

VECTORISED static bool has_inversion(const double *a, const double *b)
{
    double least = 0;
    for (size_t i = 0; i < SMALLEST_GROUP; i++) {
#pragma omp simd reduction(min : least)
        for (size_t j = 0; j < SMALLEST_GROUP; j++) {
            double product = (a[i] - a[j]) * (b[i] - b[j]);
            least = product < least ? product : least;
        }
    }
    return least < 0;
}

void count_inversions(const struct pairing *pairing, const double *a, const double *b, size_t count,
                      struct deviation *run)
{
    bool is_computed = pairing->a.scalings[0] || !pairing->a.weight->tensor;
    if (is_computed || run->squared_tolerance > 0 || !keeps_groups(pairing))
        return;
    bool by_signs = has_grid(pairing->a.weight) || has_grid(pairing->b.weight);
    size_t allowed = by_signs ? signs_lost(pairing) : 0;
    if (allowed == SIGN_GROUP)
        return;
    size_t seen = pairing->a.elements > MOST_SEEN_WHOLE ? SMALLEST_GROUP : count;
    for (size_t at = 0; at + SMALLEST_GROUP <= MIN(seen, count); at += SMALLEST_GROUP) {
        run->groups++;
        run->inverted_groups +=
            by_signs ? has_other_signs(a + at, b + at, allowed) : has_inversion(a + at, b + at);
    }
}

const char *doubt_for_inversions(const struct deviation *deviation)
{
    if (deviation->differing ||
        deviation->inverted_groups < MAX(deviation->groups / FEWEST_INVERTED_IN, FEWEST_INVERTED))
        return NULL;
    return "it was not rounded from these values, but from others close to them, such as a "
           "fine-tune's; if its quantizer adjusts weights, pass it with --atol";
}

bool may_hide_fine_tune(const struct finding *finding)
{
    const struct deviation *deviation = &finding->deviation;
    return is_grid(finding->coarser_type) && deviation->largest > 0 && !deviation->groups &&
           deviation->squared_tolerance == 0;
}
