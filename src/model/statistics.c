#include "model/statistics.h"

#include "base/thread.h"
#include "model/numbers.h"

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

/* Sums of distances from the first number, which lies among the others. */
struct sums {
    double min[LANES];
    double max[LANES];
    double distances[LANES];
    double squares[LANES];
    int64_t zeros[LANES];
};

/* Each lane is summed on its own and in order, so the result is the same on any processor. */
VECTORISED static void sum_lanes(const double *restrict numbers, size_t count,
                                 struct sums *restrict out)
{
    struct sums sums = {0};
    double first = numbers[0];
    for (size_t lane = 0; lane < LANES; lane++)
        sums.min[lane] = sums.max[lane] = first;
    for (size_t i = 0; i < count; i += LANES) {
#pragma omp simd
        for (size_t lane = 0; lane < LANES; lane++) {
            double number = numbers[i + lane];
            double distance = number - first;
            sums.min[lane] = sums.min[lane] < number ? sums.min[lane] : number;
            sums.max[lane] = sums.max[lane] > number ? sums.max[lane] : number;
            sums.distances[lane] += distance;
            sums.squares[lane] += distance * distance;
            sums.zeros[lane] += number == 0;
        }
    }
    *out = sums;
}

/* False if the numbers are not all finite, or their squares leave the range of a double. */
static bool measure_quickly(const double *numbers, size_t count, struct moments *block)
{
    struct sums sums;
    double distances = 0;
    double squares = 0;
    sum_lanes(numbers, count, &sums);
    *block = (struct moments){.count = count, .min = numbers[0], .max = numbers[0]};
    for (size_t lane = 0; lane < LANES; lane++) {
        block->min = MIN(block->min, sums.min[lane]);
        block->max = MAX(block->max, sums.max[lane]);
        block->zeros += (uint64_t)sums.zeros[lane];
        distances += sums.distances[lane];
        squares += sums.squares[lane];
    }
    if (!isfinite(squares) || (squares < 1e-280 && block->min != block->max))
        return false;
    long double shift = (long double)distances / (long double)count;
    block->mean = numbers[0] + shift;
    block->squares = MAX(squares - shift * distances, 0);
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

static void add_block(void *total, uint64_t first, const double *numbers, size_t count)
{
    struct moments block;
    if (count % LANES || !measure_quickly(numbers, count, &block))
        measure_carefully(numbers, count, &block);
    merge(total, &block);
}

struct work {
    const struct tensor *tensor;
    struct sections sections;
    struct moments *results;
};

static bool measure_section(void *context, size_t section, struct error *error)
{
    struct work *work = context;
    struct moments total = {0};
    bool read = numbers_scan(work->tensor, &work->sections, section, add_block, &total, error);
    work->results[section] = total;
    return read;
}

static void *compute(const void *subject, struct arena *arena, struct error *error)
{
    struct work work = {subject, sections_of(subject)};
    uint64_t size;
    if (!tensor_size(work.tensor, &size, error))
        return NULL;
    AUTO(free_pointer) struct moments *results = calloc(work.sections.count + 1, sizeof *results);
    work.results = results;
    if (!(results || fail_memory(error)) ||
        !parallel_for(work.sections.count, measure_section, &work, error))
        return NULL;
    struct moments total = {0};
    for (size_t i = 0; i < work.sections.count; i++)
        merge(&total, &results[i]);

    struct statistics *statistics = ARENA_NEW(arena, struct statistics, 1, error);
    if (statistics)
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
    return statistics;
}

const struct statistics *tensor_statistics(const struct tensor *tensor, struct error *error)
{
    return memo_get(tensor->set->memo, compute, tensor, error);
}
