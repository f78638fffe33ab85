#include "tensor/statistics.h"

#include "base/thread.h"
#include "tensor/numbers.h"
#include "tensor/widen.h"

#include <math.h>

/* Squares are kept as distances from the mean, so a large mean costs no accuracy. A long double has
 * the range for the square of any double. */
struct moments {
    uint64_t nan;
    uint64_t inf;
    uint64_t zeros;
    uint64_t count;
    double min;
    double max;
    long double mean;
    long double squares;
};

/* Chan's formula for the variance of two samples together. */
static void merge(struct moments *total, const struct moments *part)
{
    total->nan += part->nan;
    total->inf += part->inf;
    total->zeros += part->zeros;
    if (!part->count)
        return;
    total->min = total->count ? MIN(total->min, part->min) : part->min;
    total->max = total->count ? MAX(total->max, part->max) : part->max;
    long double share = (long double)part->count / (long double)(total->count + part->count);
    long double distance = part->mean - total->mean;
    total->squares += part->squares + distance * distance * share * (long double)total->count;
    total->mean += distance * share;
    total->count += part->count;
}

#define LANES 8
#define FLOATS_PER_STEP 16 /* as many as the widest vector holds */

/* Sums of distances from the first number, which lies among the others. */
struct sums {
    double first;
    double min;
    double max;
    double distances;
    double squares;
    uint64_t zeros;
};

/* Each lane is summed on its own and in order, so the result is the same on any processor and for
 * any step. The counter is as wide as the numbers, so that it fits the same vectors. */
#define DEFINE_SUM_LANES(name, type, counter_type, step)                                           \
    VECTORISED static void name(const type *restrict numbers, size_t count,                        \
                                struct sums *restrict sums)                                        \
    {                                                                                              \
        double first = numbers[0];                                                                 \
        type min[step];                                                                            \
        type max[step];                                                                            \
        counter_type zeros[step] = {0};                                                            \
        double distances[LANES] = {0};                                                             \
        double squares[LANES] = {0};                                                               \
        for (size_t i = 0; i < (step); i++)                                                        \
            min[i] = max[i] = numbers[0];                                                          \
        for (size_t at = 0; at < count; at += (step)) {                                            \
            double distance[step];                                                                 \
            _Pragma("omp simd") for (size_t i = 0; i < (step); i++)                                \
            {                                                                                      \
                type number = numbers[at + i];                                                     \
                distance[i] = number - first;                                                      \
                min[i] = MIN(min[i], number);                                                      \
                max[i] = MAX(max[i], number);                                                      \
                zeros[i] += number == 0;                                                           \
            }                                                                                      \
            _Pragma("GCC unroll 16") for (size_t i = 0; i < (step); i++)                           \
            {                                                                                      \
                distances[i % LANES] += distance[i];                                               \
                squares[i % LANES] += distance[i] * distance[i];                                   \
            }                                                                                      \
        }                                                                                          \
        *sums = (struct sums){first, first, first};                                                \
        for (size_t i = 0; i < (step); i++) {                                                      \
            sums->min = MIN(sums->min, min[i]);                                                    \
            sums->max = MAX(sums->max, max[i]);                                                    \
            sums->zeros += (uint64_t)zeros[i];                                                     \
        }                                                                                          \
        for (size_t lane = 0; lane < LANES; lane++) {                                              \
            sums->distances += distances[lane];                                                    \
            sums->squares += squares[lane];                                                        \
        }                                                                                          \
    }

DEFINE_SUM_LANES(sum_floats, float, int32_t, FLOATS_PER_STEP)
DEFINE_SUM_LANES(sum_doubles, double, int64_t, LANES)

static void sum_block(const struct number_block *block, struct sums *sums)
{
    _Alignas(64) union {
        float floats[NUMBERS_PER_BLOCK];
        double doubles[NUMBERS_PER_BLOCK];
    } wide;
    bool fills_steps = block->count % FLOATS_PER_STEP == 0;
    if (fills_steps && dtype_is_read_as_float32(block->dtype)) {
        sum_floats((const float *)(const void *)block->stored, block->count, sums);
    } else if (fills_steps && block->dtype->kind == KIND_FLOAT && npy_is_widened(block->dtype)) {
        widen_to_npy(block->dtype, block->stored, block->count, wide.floats);
        sum_floats(wide.floats, block->count, sums);
    } else {
        widen_to_doubles(block->dtype, block->stored, block->count, wide.doubles);
        sum_doubles(wide.doubles, block->count, sums);
    }
}

/* False if the numbers are not all finite, or their squares leave the range of a double. */
static bool measure_quickly(const struct number_block *block, struct moments *moments)
{
    struct sums sums;
    sum_block(block, &sums);
    if (!isfinite(sums.squares) || (sums.squares < 1e-280 && sums.min != sums.max))
        return false;
    long double shift = (long double)sums.distances / (long double)block->count;
    *moments = (struct moments){
        .zeros = sums.zeros,
        .count = block->count,
        .min = sums.min,
        .max = sums.max,
        .mean = sums.first + shift,
        .squares = MAX(sums.squares - shift * sums.distances, 0),
    };
    return true;
}

static void measure_carefully(const double *numbers, size_t count, struct moments *block)
{
    long double sum = 0;
    *block = (struct moments){.min = INFINITY, .max = -INFINITY};
    for (const double *number = numbers; number < numbers + count; number++) {
        if (!isfinite(*number)) {
            ++*(isnan(*number) ? &block->nan : &block->inf);
            continue;
        }
        block->count++;
        block->zeros += *number == 0;
        block->min = MIN(block->min, *number);
        block->max = MAX(block->max, *number);
        sum += *number;
    }
    block->mean = block->min == block->max ? block->min : sum / (long double)MAX(block->count, 1);
    for (const double *number = numbers; number < numbers + count; number++)
        if (isfinite(*number))
            block->squares += (*number - block->mean) * (*number - block->mean);
}

static void add_block(void *total, const struct number_block *block)
{
    struct moments moments;
    if (block->count % LANES || !measure_quickly(block, &moments)) {
        double numbers[NUMBERS_PER_BLOCK];
        widen_to_doubles(block->dtype, block->stored, block->count, numbers);
        measure_carefully(numbers, block->count, &moments);
    }
    merge(total, &moments);
}

struct work {
    const struct tensor *tensor;
    struct sections sections;
    struct moments *results; /* by section; all zeros until it has been measured */
};

static void work_free(struct work *work)
{
    free(work->results);
    work->results = NULL;
}

static bool measure_section(void *context, size_t section, struct error *error)
{
    struct work *work = context;
    struct moments *result = &work->results[section];
    struct moments total = {0};
    if (result->count || result->nan || result->inf)
        return true;
    if (!numbers_scan(work->tensor, &work->sections, section, add_block, &total, error))
        return false;
    *result = total;
    return true;
}

static bool finish(struct work *work, struct statistics *statistics, struct error *error)
{
    if (work->tensor->fault)
        return fail_with(error, work->tensor->fault);
    if (!work->results &&
        !(work->results = calloc(work->sections.count + 1, sizeof *work->results)))
        return fail_memory(error);
    if (!parallel_for(work->sections.count, measure_section, work, error))
        return false;
    struct moments total = {0};
    for (size_t i = 0; i < work->sections.count; i++)
        merge(&total, &work->results[i]);
    *statistics = (struct statistics){
        .nan = total.nan,
        .inf = total.inf,
        .zeros = total.zeros,
        .finite = total.count,
        .min = total.min + 0.0, /* minus zero would show or not by its place in the tensor */
        .max = total.max + 0.0,
        .mean = (double)total.mean,
        .std = (double)sqrtl(total.squares / (long double)MAX(total.count, 1)),
        .l2 = (double)sqrtl(total.squares + total.mean * total.mean * (long double)total.count),
    };
    return true;
}

static bool compute(const struct tensor *tensor, struct statistics *statistics, struct error *error)
{
    AUTO(work_free) struct work work = {tensor, sections_of(tensor)};
    return finish(&work, statistics, error);
}

static void release_work(void *work)
{
    work_free(work);
}

static void *new_work(const void *tensor, struct arena *arena, struct error *error)
{
    struct work *work = ARENA_NEW(arena, struct work, 1, error);
    if (work)
        *work = (struct work){tensor, sections_of(tensor)};
    return work && arena_defer(arena, release_work, work, error) ? work : NULL;
}

/* After an interruption, the next reader goes on with the sections that are left. Only the thread
 * that builds the tensor's statistics may call this. */
static bool resume(const struct tensor *tensor, struct statistics *statistics, struct error *error)
{
    if (sections_of(tensor).count <= 1)
        return compute(tensor, statistics, error);
    struct work *work = memo_get(tensor->set->memo, new_work, tensor, error);
    bool is_done = work && finish(work, statistics, error);
    if (work && (is_done || error->code != ERROR_INTERRUPTED))
        work_free(work);
    return is_done;
}

static void *build(const void *tensor, struct arena *arena, struct error *error)
{
    struct statistics *statistics = ARENA_NEW(arena, struct statistics, 1, error);
    return statistics && resume(tensor, statistics, error) ? statistics : NULL;
}

bool tensor_statistics(const struct tensor *tensor, struct statistics *statistics,
                       struct error *error)
{
    if (!is_worth_remembering(tensor))
        return compute(tensor, statistics, error);
    const struct statistics *known = memo_get(tensor->set->memo, build, tensor, error);
    if (known)
        *statistics = *known;
    return known;
}
