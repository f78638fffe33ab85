#include "analysis/match/workspace.h"

#include "base/interrupt.h"
#include "base/thread.h"

#include <stdio.h>

bool workspace_fail(struct workspace *work, const struct error *error)
{
    if (!atomic_exchange(&work->failed, true))
        *work->error = *error;
    return false;
}

bool workspace_spend(struct workspace *work, uint64_t effort)
{
    struct error error;
    work->effort -= MIN(effort, work->effort);
    if (!work->effort)
        work->stopped_early = true;
    if (!work->effort || work->failed)
        return false;
    if (!keep_going(&error))
        return workspace_fail(work, &error);
    return true;
}

void *workspace_adopt(struct workspace *work, struct buffer *buffer)
{
    struct error error;
    void *items = arena_adopt(work->arena, buffer, &error);
    buffer_free(buffer);
    if (!items)
        workspace_fail(work, &error);
    return items;
}

void *workspace_array(struct workspace *work, size_t count, size_t size)
{
    struct error error;
    void *array = arena_array(work->arena, MAX(count, 1), size, &error);
    if (!array)
        workspace_fail(work, &error);
    return array;
}

const char *workspace_printf(struct workspace *work, const char *format, ...)
{
    struct error error;
    char text[sizeof error.message];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    const char *copy = arena_copy(work->arena, span_of(text), &error);
    if (!copy)
        workspace_fail(work, &error);
    return copy;
}

bool workspace_buffer_ok(struct workspace *work, const struct buffer *buffer)
{
    struct error error;
    if (!buffer_ok(buffer, &error))
        return workspace_fail(work, &error);
    return true;
}

struct jobs {
    struct workspace *work;
    void (*run)(void *context, size_t job);
    void *context;
};

static bool run_job(void *context, size_t job, struct error *error)
{
    const struct jobs *jobs = context;
    if (!jobs->work->failed)
        jobs->run(jobs->context, job);
    return true;
}

void workspace_run(struct workspace *work, size_t count, void (*run)(void *context, size_t job),
                   void *context)
{
    struct jobs jobs = {.work = work, .run = run, .context = context};
    struct error error;
    if (!parallel_for(count, run_job, &jobs, &error))
        workspace_fail(work, &error);
}
