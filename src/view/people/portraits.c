#include "view/people/portraits.h"

#include "base/thread.h"
#include "tensor/cast.h"
#include "tensor/numbers.h"
#include "tensor/quantization.h"

#include <math.h>

#define SAMPLED_BLOCKS 64 /* of a large tensor, which is plenty for bars of a few pixels */

static size_t bin_of(double value, const struct statistics *statistics)
{
    /* Halves, since the distance between two doubles may be too large for one. */
    double range = statistics->max / 2 - statistics->min / 2;
    double share = range > 0 ? (value / 2 - statistics->min / 2) / range : 0.5;
    return (size_t)MIN(MAX(share, 0) * PORTRAIT_BINS, PORTRAIT_BINS - 1);
}

static bool fill_bins(struct portrait *portrait, const struct tensor *tensor, struct error *error)
{
    const struct statistics *statistics = &portrait->statistics;
    uint64_t step = MAX(tensor->elements / SAMPLED_BLOCKS, NUMBERS_PER_BLOCK);
    for (uint64_t first = 0; first < tensor->elements; first += step) {
        double values[NUMBERS_PER_BLOCK];
        size_t count = MIN(tensor->elements - first, NUMBERS_PER_BLOCK);
        if (!reals_read(tensor, first, count, values, error))
            return false;
        for (size_t i = 0; i < count; i++)
            if (isfinite(values[i]))
                portrait->bins[bin_of(values[i], statistics)]++;
    }
    /* The sample may have missed the extremes. */
    uint32_t *lowest = &portrait->bins[bin_of(statistics->min, statistics)];
    uint32_t *highest = &portrait->bins[bin_of(statistics->max, statistics)];
    *lowest = MAX(*lowest, 1);
    *highest = MAX(*highest, 1);
    return true;
}

struct sitting {
    struct portraits *portraits;
    const struct tensor **tensors; /* for each entry, what is measured; or NULL */
    struct work_done *progress;
    struct arena *arena;
    pthread_mutex_t lock; /* for the arena */
};

static bool measure(struct portrait *portrait, const struct tensor *tensor, struct error *error)
{
    struct statistics statistics;
    if (!tensor_statistics(tensor, &statistics, error))
        return false;
    portrait->statistics = statistics;
    portrait->has_numbers = !statistics.finite || fill_bins(portrait, tensor, error);
    return portrait->has_numbers;
}

static bool take_portrait(void *context, size_t number, struct error *error)
{
    struct sitting *sitting = context;
    struct portrait *portrait = &sitting->portraits->items[number];
    const struct tensor *tensor = sitting->tensors[number];
    if (!tensor)
        return true;
    bool is_measured = measure(portrait, tensor, error);
    sitting->progress->done += tensor_cost(tensor);
    if (is_measured || !error_is_in_files(error))
        return is_measured;
    HOLD(&sitting->lock);
    portrait->failure = arena_copy(sitting->arena, span_of(error->message), error);
    return portrait->failure;
}

static bool choose_tensors(struct sitting *sitting, bool of_all, struct error *error)
{
    const struct outline_entries *entries = sitting->portraits->entries;
    for (size_t i = 0; i < entries->count; i++) {
        const struct outline_entry *entry = &entries->items[i];
        const struct tensor *tensor = entry->tensor;
        if (!of_all && entry->role != ROLE_WEIGHT)
            continue;
        if (!dtype_is_real_number(tensor_dtype(tensor)) && !tensor_is_damaged(tensor))
            continue;
        if (tensor->quantization && !tensor->undecoded)
            tensor = tensor_cast(tensor, DTYPE_FLOAT64, entry->path, sitting->arena, error);
        if (!tensor)
            return false;
        sitting->tensors[i] = tensor;
        sitting->progress->total += tensor_cost(tensor);
    }
    return true;
}

bool take_portraits(struct portraits *portraits, const struct model *model, bool of_all,
                    struct work_done *progress, struct arena *arena, struct error *error)
{
    portraits->entries = outline_entries(model, error);
    if (!portraits->entries)
        return false;
    size_t count = portraits->entries->count;
    portraits->items = ARENA_NEW(arena, struct portrait, count, error);
    struct sitting sitting = {.portraits = portraits,
                              .tensors = ARENA_NEW(arena, const struct tensor *, count, error),
                              .progress = progress,
                              .arena = arena,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!portraits->items || !sitting.tensors || !choose_tensors(&sitting, of_all, error))
        return false;
    return parallel_for(count, take_portrait, &sitting, error);
}

void portrait_figures(const struct portrait *portrait, struct figure figures[PORTRAIT_FIGURES])
{
    const struct statistics *statistics = &portrait->statistics;
    double values[] = {statistics->min, statistics->max, statistics->mean, statistics->std};
    for (size_t i = 0; i < PORTRAIT_FIGURES; i++)
        figures[i] = has_figures(portrait) ? brief_real(values[i]) : (struct figure){"-"};
}

void bar_heights(const struct portrait *portrait, size_t count, unsigned tallest, unsigned *heights)
{
    uint64_t sums[PORTRAIT_BINS] = {0};
    uint64_t largest = 1;
    for (size_t bin = 0; bin < PORTRAIT_BINS; bin++) {
        uint64_t *sum = &sums[bin * count / PORTRAIT_BINS];
        *sum += portrait->bins[bin];
        largest = MAX(largest, *sum);
    }
    for (size_t bar = 0; bar < count; bar++)
        heights[bar] = (unsigned)divide_up(sums[bar] * tallest, largest);
}

void print_portrait_mark(struct buffer *out, const struct portrait *portrait)
{
    const struct statistics *statistics = &portrait->statistics;
    if (portrait->failure) {
        buffer_add_text(out, "unreadable");
        return;
    }
    if (statistics->nan)
        buffer_printf(out, "%s NaN%s", brief_count(statistics->nan).text,
                      statistics->inf ? " " : "");
    if (statistics->inf)
        buffer_printf(out, "%s Inf", brief_count(statistics->inf).text);
    if (is_all_zeros(statistics))
        buffer_add_text(out, "all zeros");
}
