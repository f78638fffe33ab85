#include "analysis/match/compare/sample.h"

#include "analysis/match/compare/blocks.h"

#define PROBES 16
#define PROBES_AMONG_ZEROS 256 /* a pruned weight has mostly zeros, which tell nothing */
#define PROBES_AMONG_BLOCKS 64
#define FIRST_SAMPLES 32
#define SAMPLES 256
#define COST_OF_A_READ 8 /* in lookups of an index */

/* The square of Student's t. Chance gets there once in 200 tries with 5 elements, and in far fewer
 * with more. */
#define CLEAR_CORRELATION 50
#define WEAKEST_CORRELATION 0.5
#define LARGEST_SHARE_OF_ERROR 0.5

uint64_t spread_sample(uint64_t i, uint64_t count, uint64_t total)
{
    uint64_t golden = (i + 1) * 0x9E3779B97F4A7C15U;
    return total <= count ? i % total : (uint64_t)((unsigned __int128)golden * total >> 64);
}

static void read_sample(const struct pairing *pairing, uint64_t i, uint64_t count, struct real *a,
                        struct real *b)
{
    uint64_t elements[2];
    pairing_locate(pairing, spread_sample(i, count, pairing->a.elements), elements);
    *a = part_at(&pairing->a, elements[0]);
    *b = part_at(&pairing->b, elements[1]);
    workspace_spend(pairing->a.weight->work,
                    pairing->a.weight->held && pairing->b.weight->held ? 1 : COST_OF_A_READ);
}

/* The squared error, as a share of the squares of both sides, is about 1 for unrelated values. */
static double probe_blocks(const struct pairing *pairing)
{
    double usual = usual_error(pairing->a.weight) + usual_error(pairing->b.weight);
    double error = 0;
    double size = 0;
    for (uint64_t i = 0; i < PROBES_AMONG_BLOCKS; i++) {
        struct real a;
        struct real b;
        read_sample(pairing, i, PROBES_AMONG_BLOCKS, &a, &b);
        double excess =
            distance_between(a.value, b.value) - tolerance_at(pairing->a.weight->work, b.value);
        error += excess > 0 ? excess * excess : 0;
        size += a.value * a.value + b.value * b.value;
    }
    return error <= MIN(usual, LARGEST_SHARE_OF_ERROR) * size ? sqrt(error) : INFINITY;
}

double pairing_probe(const struct pairing *pairing)
{
    if (pairing_has_blocks(pairing))
        return probe_blocks(pairing);
    enum leeway leeway = leeway_between(&pairing->a, &pairing->b);
    uint64_t total = pairing->a.elements;
    bool is_small = total <= PROBES_AMONG_ZEROS && pairing->b.weight->held;
    uint64_t count = MIN(total, PROBES_AMONG_ZEROS);
    double sum = 0;
    for (uint64_t i = 0, telling = 0; i < count && (is_small || telling < PROBES); i++) {
        struct real a;
        struct real b;
        read_sample(pairing, i, is_small ? total : PROBES, &a, &b);
        if (!reals_agree(pairing->a.weight->work, leeway, a, b))
            return INFINITY;
        sum += distance_between(a.value, b.value);
        telling += b.value != 0;
    }
    return sum;
}

struct sums {
    double count;
    double a, b, aa, bb, ab; /* over the pairs that are finite */
    double telling;          /* pairs in which not both are zero */
    double agreeing;         /* telling pairs that agree */
    double seen;
};

static void add_sample(struct sums *sums, double a, double b, bool agrees)
{
    bool tells = !agrees || b != 0;
    sums->seen++;
    sums->telling += tells;
    sums->agreeing += tells && agrees;
    if (!isfinite(a) || !isfinite(b))
        return;
    sums->count++;
    sums->a += a;
    sums->b += b;
    sums->aa += a * a;
    sums->bb += b * b;
    sums->ab += a * b;
}

static double correlation(const struct sums *sums)
{
    double a_spread = sums->count * sums->aa - sums->a * sums->a;
    double b_spread = sums->count * sums->bb - sums->b * sums->b;
    double value = (sums->count * sums->ab - sums->a * sums->b) / sqrt(a_spread * b_spread);
    return a_spread > 0 && b_spread > 0 && value > 0 ? MIN(value, 1) : 0;
}

static double share_agreeing(const struct sums *sums)
{
    double of_all = (sums->seen - sums->telling + sums->agreeing) / sums->seen;
    /* Zeros that are still zeros count only where one side has nothing else. */
    return sums->aa == 0 || sums->bb == 0 ? of_all : sums->agreeing / MAX(sums->telling, 1);
}

static double pairing_likeness(const struct pairing *pairing)
{
    enum leeway leeway = leeway_between(&pairing->a, &pairing->b);
    uint64_t count = MIN(pairing->a.elements, SAMPLES);
    struct sums sums = {0};
    for (uint64_t i = 0; i < count; i++) {
        struct real a;
        struct real b;
        if (i == FIRST_SAMPLES && count == SAMPLES && !pairing_has_blocks(pairing) &&
            correlation(&sums) < 0.35 && share_agreeing(&sums) < 0.25)
            return 0;
        read_sample(pairing, i, SAMPLES, &a, &b);
        /* The bounds of a block type are so wide that unrelated values agree. */
        bool agrees = pairing_has_blocks(pairing)
                          ? a.value == b.value
                          : reals_agree(pairing->a.weight->work, leeway, a, b);
        add_sample(&sums, a.value, b.value, agrees);
    }
    double r = correlation(&sums);
    double share = count ? share_agreeing(&sums) : 0;
    bool correlates = r >= WEAKEST_CORRELATION && sums.count > 3 &&
                      r * r * (sums.count - 2) >= CLEAR_CORRELATION * (1 - r * r);
    /* Too few to correlate, or nearly constant: within a tenth of each other is close. */
    bool is_close = sums.aa - 2 * sums.ab + sums.bb < sums.aa / 100 &&
                    (sums.count <= 3 || sums.count * sums.aa - sums.a * sums.a < 1e-9 * sums.aa);
    if (!correlates && !is_close && share < 0.5)
        return 0;
    return MAX(r + share, 0.01);
}

struct likest {
    double likeness;
    struct layout layout;
};

static bool weigh_layout(void *context, struct pairing *pairing)
{
    struct likest *likest = context;
    /* Values are seldom changed and laid out wrongly at once, and there are many such layouts. */
    if (pairing->layout.doubt || !workspace_spend(pairing->a.weight->work, 1))
        return true;
    double likeness = pairing_likeness(pairing);
    if (likeness > likest->likeness)
        *likest = (struct likest){.likeness = likeness, .layout = pairing->layout};
    return likeness > 1.9;
}

double pairing_liken(struct pairing *pairing, struct channel_counts flattened)
{
    struct likest likest = {0};
    layouts_walk(pairing, flattened, weigh_layout, &likest);
    pairing->layout = likest.layout;
    return likest.likeness;
}
