#include "analysis/match/compare/blocks.h"

#include "analysis/match/compare/rising.h"

#define RUN 256
#define GROUP 32         /* elements that share a scale, in most types */
#define SQUARED_PEAK 5.7 /* the mean of the largest square in a group of normal values */

/* The scales are float16, and cannot follow values that are smaller than this. */
#define FINEST 1e-4
#define DEAD 1e-12

/* How many times the usual error passes. */
struct margins {
    double whole;
    double run; /* of which there are millions */
};

static const struct margins plain_margins = {.whole = 1.35, .run = 6};

/* With an importance matrix, the quantizer gives up some columns for others. */
static const struct margins weighted_margins = {.whole = 2, .run = 16};

/* Where a matrix was transposed, its blocks lie across the runs, and have other peaks. */
#define MARGIN_ACROSS 3

static bool is_weighted(const struct weight *weight)
{
    return weight_has_blocks(weight) && weight->hints.conversion.has_importance_matrix;
}

static struct margins margins_of(const struct pairing *pairing)
{
    const uint64_t *strides = pairing->layout.loops[0].strides;
    bool has_importance = is_weighted(pairing->a.weight) || is_weighted(pairing->b.weight);
    struct margins margins = has_importance ? weighted_margins : plain_margins;
    if (strides[0] != strides[1])
        return (struct margins){.whole = MARGIN_ACROSS * margins.whole, .run = INFINITY};
    return margins;
}

static double squared(double value)
{
    return value * value;
}

struct run_sums {
    double error; /* of the squares, as are the next four */
    double a;
    double b;
    double bounds;
    double tolerance;
    double product;
    double largest; /* error */
};

VECTORISED static struct run_sums add_up(const struct workspace *work, const double *a,
                                         const double *b, const double *b_bounds, size_t count)
{
    double absolute = work->options.absolute;
    double relative = work->options.relative;
    double error = 0;
    double of_a = 0;
    double of_b = 0;
    double bounds = 0;
    double tolerance = 0;
    double product = 0;
    double largest = 0;
#pragma omp simd reduction(max : largest) reduction(+ : error, of_a, of_b, bounds, tolerance, product)
    for (size_t i = 0; i < count; i++) {
        double distance = fabs(a[i] - b[i]);
        double tolerated = absolute + relative * fabs(b[i]);
        error += distance * distance;
        of_a += a[i] * a[i];
        of_b += b[i] * b[i];
        bounds += b_bounds[i] * b_bounds[i];
        tolerance += tolerated * tolerated;
        product += a[i] * b[i];
        largest = distance > largest ? distance : largest;
    }
    return (struct run_sums){.error = error,
                             .a = of_a,
                             .b = of_b,
                             .bounds = bounds,
                             .tolerance = tolerance,
                             .product = product,
                             .largest = largest};
}

/* The sum of the squares of normal values that would have the same peaks. A step follows the peak
 * of its group, so outliers make the error larger than the size alone would. */
VECTORISED static double size_by_peaks(const double *values, size_t count)
{
    double sum = 0;
    for (size_t start = 0; start < count; start += GROUP) {
        size_t end = MIN(start + GROUP, count);
        double peak = 0;
#pragma omp simd reduction(max : peak)
        for (size_t i = start; i < end; i++)
            peak = fabs(values[i]) > peak ? fabs(values[i]) : peak;
        sum += (double)(end - start) * peak * peak;
    }
    return sum / SQUARED_PEAK;
}

static size_t place_of(double distance, const double *a, const double *b, size_t count)
{
    size_t at = 0;
    while (at + 1 < count && fabs(a[at] - b[at]) < distance)
        at++;
    return at;
}

static struct deviation compare_run(const struct pairing *pairing, const double *a, const double *b,
                                    const double *b_bounds, size_t count)
{
    double of_a = usual_error(pairing->a.weight);
    double of_b = usual_error(pairing->b.weight);
    struct run_sums sums = add_up(pairing->a.weight->work, a, b, b_bounds, count);
    bool is_a_finer = of_a <= of_b;
    double size = is_a_finer ? sums.a : sums.b;
    double by_peaks = size_by_peaks(is_a_finer ? a : b, count);
    double usual = (squared(of_a) + squared(of_b)) * MAX(size, by_peaks);
    if (of_b == 0)
        usual += sums.bounds;
    struct deviation run = {.compared = count,
                            .largest = sums.largest,
                            .measured = count,
                            .squared_error = sums.error,
                            .squared_size = sums.a,
                            .squared_usual = usual,
                            .squared_tolerance = sums.tolerance};
    count_inversions(pairing, a, b, count, &run);
    double margin = margins_of(pairing).run;
    double excess = sqrt(sums.error) - sqrt(sums.tolerance) - FINEST * sqrt((double)count);
    /* Zeros are within the margin of the coarsest types. */
    bool is_unrelated = count == RUN && sums.product <= 0 && size > RUN * squared(FINEST);
    if (isfinite(margin) && excess > 0 && (is_unrelated || excess > margin * sqrt(usual))) {
        run.differing = count;
        run.at = place_of(sums.largest, a, b, count);
    }
    return run;
}

bool compare_runs(const struct pairing *pairing, const double *a, const double *b,
                  const double *b_bounds, size_t count, struct deviation *sum)
{
    *sum = (struct deviation){0};
    for (size_t at = 0; at < count; at += RUN) {
        struct deviation run =
            compare_run(pairing, a + at, b + at, b_bounds + at, MIN(count - at, RUN));
        run.at += at;
        deviation_add(sum, run);
    }
    return isfinite(sum->squared_error + sum->squared_size);
}

void judge_whole_error(struct pairing *pairing)
{
    struct deviation *deviation = &pairing->deviation;
    double excess =
        sqrt(deviation->squared_error) - margins_of(pairing).whole * sqrt(deviation->squared_usual);
    if (deviation->differing || deviation->largest <= DEAD || excess <= 0)
        return;
    if (excess <= sqrt(deviation->squared_tolerance)) {
        deviation->needs_tolerance = true;
    } else {
        deviation->differing = deviation->compared;
        deviation->is_unusual = true;
    }
}
