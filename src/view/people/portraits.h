/* A tensor's values at a glance: a few figures and a small histogram. */
#pragma once

#include "analysis/progress.h"
#include "tensor/statistics.h"
#include "view/people/figures.h"
#include "view/people/outline.h"

#define PORTRAIT_BINS 48 /* divisible, so that a narrower histogram joins whole bins */
#define PORTRAIT_FIGURES 4

/* Of a quantized tensor, it shows the numbers that the elements stand for. */
struct portrait {
    bool has_numbers;
    const char *failure; /* why the tensor cannot be read; or NULL */
    struct statistics statistics;
    uint32_t bins[PORTRAIT_BINS]; /* from min to max; of a large tensor, a sample */
};

struct portraits {
    const struct outline_entries *entries;
    struct portrait *items; /* for each of those */
};

/* For the weights, or for all entries. Works on all cores. The arena must last as long as the model
 * is used. */
bool take_portraits(struct portraits *portraits, const struct model *model, bool of_all,
                    struct work_done *progress, struct arena *arena, struct error *error);

static inline const struct portrait *portrait_of(const struct portraits *portraits,
                                                 const struct outline_entry *entry)
{
    return &portraits->items[entry - portraits->entries->items];
}

static inline bool is_all_zeros(const struct statistics *statistics)
{
    return statistics->zeros && statistics->zeros == statistics->finite && !statistics->nan &&
           !statistics->inf;
}

static inline bool has_figures(const struct portrait *portrait)
{
    return portrait->has_numbers && portrait->statistics.finite;
}

/* Its min, max, mean and std, or a dash for each. */
void portrait_figures(const struct portrait *portrait, struct figure figures[PORTRAIT_FIGURES]);

/* For a histogram of `count` bars: the height of each, from 0 if it is empty to `tallest`. */
void bar_heights(const struct portrait *portrait, size_t count, unsigned tallest,
                 unsigned *heights);

/* "3 NaN", "all zeros" and the like; nothing for most. */
void print_portrait_mark(struct buffer *out, const struct portrait *portrait);

/* Whether the mark is of a fault, and not only of a value. */
static inline bool is_alarming(const struct portrait *portrait)
{
    return portrait->failure || portrait->statistics.nan || portrait->statistics.inf;
}
