#include "analysis/diff/drift.h"

#include "tensor/quantization.h"
#include "tensor/widen.h"

#include <math.h>

#define LANES 16

struct squares {
    double a;
    double b;
    double distance;
};

/* Each lane is summed on its own and in order, so the result is the same on any processor. */
#define DEFINE_SUM_SQUARES(name, type)                                                             \
    VECTORISED static struct squares name(const type *a, const type *b, size_t count)              \
    {                                                                                              \
        double of_a[LANES] = {0};                                                                  \
        double of_b[LANES] = {0};                                                                  \
        double of_distance[LANES] = {0};                                                           \
        for (size_t i = 0; i < count; i += LANES) {                                                \
            _Pragma("omp simd") for (size_t lane = 0; lane < LANES; lane++)                        \
            {                                                                                      \
                double x = a[i + lane];                                                            \
                double y = b[i + lane];                                                            \
                of_a[lane] += x * x;                                                               \
                of_b[lane] += y * y;                                                               \
                of_distance[lane] += (y - x) * (y - x);                                            \
            }                                                                                      \
        }                                                                                          \
        struct squares total = {0};                                                                \
        for (size_t lane = 0; lane < LANES; lane++) {                                              \
            total.a += of_a[lane];                                                                 \
            total.b += of_b[lane];                                                                 \
            total.distance += of_distance[lane];                                                   \
        }                                                                                          \
        return total;                                                                              \
    }

DEFINE_SUM_SQUARES(sum_floats, float)
DEFINE_SUM_SQUARES(sum_doubles, double)

/* The products follow from the squares, unless one side is lost beside the other. False then, and
 * if the numbers are not all finite or their squares are beyond a double. */
static bool add_squares(struct drift_sums *sums, struct squares squares, size_t count,
                        bool may_underflow)
{
    double smaller = MIN(squares.a, squares.b);
    double larger = MAX(squares.a, squares.b);
    if (!isfinite(squares.a + squares.b + squares.distance) || larger > 1e6 * smaller ||
        (may_underflow && smaller < 1e-240))
        return false;
    sums->finite += count;
    sums->a_squares += squares.a;
    sums->b_squares += squares.b;
    sums->distance_squares += squares.distance;
    sums->products += ((long double)squares.a + squares.b - squares.distance) / 2;
    return true;
}

static void add_carefully(struct drift_sums *total, const double *a, const double *b, size_t count,
                          size_t parts)
{
    struct drift_sums sums = {0};
    /* The first and the last part of a real number are the same. */
    for (size_t last = parts - 1; count--; a += parts, b += parts) {
        if (isnan(b[0]) || isnan(b[last])) {
            sums.nan++;
            sums.new_nan += !isnan(a[0]) && !isnan(a[last]);
        } else if (isinf(b[0]) || isinf(b[last])) {
            sums.inf++;
            sums.new_inf += a[0] != b[0] || a[last] != b[last];
        } else if (!isfinite(a[0]) || !isfinite(a[last])) {
            sums.mended++;
            for (size_t part = 0; part < parts; part++)
                sums.mended_squares += (long double)b[part] * b[part];
        } else {
            sums.finite++;
            for (size_t part = 0; part < parts; part++) {
                long double x = a[part];
                long double y = b[part];
                sums.a_squares += x * x;
                sums.b_squares += y * y;
                sums.distance_squares += (y - x) * (y - x);
                sums.products += x * y;
            }
        }
    }
    drift_merge(total, &sums);
}

static bool is_plain_float32(const struct number_block *block)
{
    return block->tensor->dtype == DTYPE_FLOAT32 && !block->tensor->quantization;
}

static bool has_doubles(const struct number_block *block)
{
    return block->dtype->size / dtype_parts(block->dtype) == sizeof(double);
}

/* Two for each complex element. */
static bool values_of(const struct number_block *block, double *out, struct error *error)
{
    if (block->tensor->quantization)
        return reals_from_stored(block->tensor, block->stored, block->first, block->count, out,
                                 error);
    widen_to_doubles(block->dtype, block->stored, block->count * dtype_parts(block->dtype), out);
    return true;
}

bool drift_add(struct drift_sums *sums, const struct number_block *a, const struct number_block *b,
               struct error *error)
{
    if (is_plain_float32(a) && is_plain_float32(b) && a->count % LANES == 0 &&
        add_squares(sums, sum_floats((const void *)a->stored, (const void *)b->stored, a->count),
                    a->count, false))
        return true;
    _Alignas(64) double x[2 * NUMBERS_PER_BLOCK];
    _Alignas(64) double y[2 * NUMBERS_PER_BLOCK];
    size_t parts = dtype_parts(a->dtype);
    size_t count = a->count * parts;
    if (!values_of(a, x, error) || !values_of(b, y, error))
        return false;
    for (; count % LANES; count++)
        x[count] = y[count] = 0;
    if (!add_squares(sums, sum_doubles(x, y, count), a->count, has_doubles(a) || has_doubles(b)))
        add_carefully(sums, x, y, a->count, parts);
    return true;
}

void drift_merge(struct drift_sums *total, const struct drift_sums *part)
{
    total->finite += part->finite;
    total->a_squares += part->a_squares;
    total->b_squares += part->b_squares;
    total->distance_squares += part->distance_squares;
    total->products += part->products;
    total->mended_squares += part->mended_squares;
    total->mended += part->mended;
    total->nan += part->nan;
    total->inf += part->inf;
    total->new_nan += part->new_nan;
    total->new_inf += part->new_inf;
}

double drift_of(const struct drift_sums *sums)
{
    if (!sums->finite)
        return NAN;
    return sums->distance_squares > 0 ? (double)sqrtl(sums->distance_squares / sums->a_squares) : 0;
}

double cosine_of(const struct drift_sums *sums)
{
    long double lengths = sqrtl(sums->a_squares * sums->b_squares);
    return lengths > 0 ? (double)MAX(MIN(sums->products / lengths, 1), -1) : NAN;
}

double norm_after(const struct drift_sums *sums)
{
    return (double)sqrtl(sums->b_squares + sums->mended_squares);
}
