/* What all steps of a match share: memory, the first failure, and the effort left to spend.
 *
 * A search is loops within loops, so a failure is remembered here, as a buffer remembers one. From
 * then on workspace_spend is false, which ends the loops, and the caller checks once. */
#pragma once

#include "analysis/match/options.h"
#include "analysis/match/verdict.h"
#include "model/model.h"

#include <math.h>
#include <pthread.h>

struct workspace {
    struct arena *arena;
    struct match_options options;
    pthread_mutex_t lock; /* for the arena and the error, while jobs run in parallel */
    atomic_bool failed;
    struct error *error;
    uint64_t allowance; /* the effort that the table of steps gives the running step */
    uint64_t effort;    /* left for the running round, in lookups of an index */
    bool stopped_early; /* some search has run out of effort or of room */
    bool
        is_another_version; /* the models have the same names and shapes, and mostly other values */
    uint64_t held_bytes;
    uint64_t latest_mark; /* that a weight has been given */
};

/* Remembers the error, and returns false. Any thread may call it. */
bool workspace_fail(struct workspace *work, const struct error *error);

/* Returns whether the search may go on, and notes in `stopped_early` if the effort is used up. */
bool workspace_spend(struct workspace *work, uint64_t effort);

/* What the n-th turn of a loop spends if it may do no more than skip an item. */
static inline uint64_t cost_of_skipping(size_t n)
{
    return n % 16 == 0;
}

/* Each of these gives NULL or false if memory has run out. */
void *workspace_array(struct workspace *work, size_t count, size_t size);
void *workspace_adopt(struct workspace *work, struct buffer *buffer);
#define WORKSPACE_NEW(work, type, count) ((type *)workspace_array(work, count, sizeof(type)))
const char *workspace_printf(struct workspace *work, const char *format, ...) PRINTF_LIKE(2, 3);
bool workspace_buffer_ok(struct workspace *work, const struct buffer *buffer);

/* As parallel_for, for jobs that leave their failures in the workspace. */
void workspace_run(struct workspace *work, size_t count, void (*run)(void *context, size_t job),
                   void *context);

static inline double tolerance_at(const struct workspace *work, double b)
{
    return work->options.absolute + work->options.relative * fabs(b);
}
