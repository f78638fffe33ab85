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
    uint64_t effort; /* left for this step, in lookups of an index */
    uint64_t held_bytes;
};

/* Remembers the error, and returns false. Any thread may call it. */
bool workspace_fail(struct workspace *work, const struct error *error);

/* Whether the search may go on. */
bool workspace_spend(struct workspace *work, uint64_t effort);

/* These give NULL or false if memory has run out. */
void *workspace_array(struct workspace *work, size_t count, size_t size);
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
