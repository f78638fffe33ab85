#include "tool/progress.h"

#include "base/interrupt.h"
#include "base/thread.h"

#include <stdio.h>
#include <unistd.h>

#define BAR_WIDTH 24
#define FRAME_SECONDS 0.1
#define ERASE_LINE "\r\033[K"

static atomic_bool is_on_screen;

const char *progress_eraser(void)
{
    return is_on_screen ? ERASE_LINE : "";
}

static void paint(const struct progress *progress, double elapsed)
{
    static const char full[BAR_WIDTH + 1] = "########################";
    double done = (double)progress->work.done;
    double total = MAX((double)progress->work.total, done);
    double share = total > 0 ? done / total : 0;
    is_on_screen = true;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%  %.0f of %.0f MB  %.0f MB/s\033[K", progress->verb,
            BAR_WIDTH, (int)(share * BAR_WIDTH), full, 100 * share, done / 1e6, total / 1e6,
            done / 1e6 / MAX(elapsed, 1e-3));
}

static void *keep_painting(void *context)
{
    struct progress *progress = context;
    double started = seconds_now();
    HOLD(&progress->lock);
    while (!progress->is_over) {
        paint(progress, seconds_now() - started);
        condition_wait_for(&progress->stopped, &progress->lock, FRAME_SECONDS);
    }
    return NULL;
}

void progress_start(struct progress *progress, const char *verb, uint64_t total)
{
    *progress = (struct progress){.work.total = total,
                                  .verb = verb,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .stopped = PTHREAD_COND_INITIALIZER};
    progress->is_shown =
        isatty(STDERR_FILENO) && thread_start(&progress->painter, keep_painting, progress);
}

void progress_stop(struct progress *progress)
{
    if (!progress->is_shown)
        return;
    pthread_mutex_lock(&progress->lock);
    progress->is_over = true;
    pthread_cond_signal(&progress->stopped);
    pthread_mutex_unlock(&progress->lock);
    pthread_join(progress->painter, NULL);
    fputs(progress_eraser(), stderr);
    is_on_screen = false;
    progress->is_shown = false;
}
