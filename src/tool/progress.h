/* A progress bar on standard error, if that is a terminal. One at a time. */
#pragma once

#include "analysis/progress.h"
#include "base/util.h"

#include <pthread.h>
#include <stdatomic.h>

struct progress {
    struct work_done work;

    const char *verb;
    bool is_shown;
    bool is_over;
    pthread_t painter;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
};

void progress_start(struct progress *progress, const char *verb, uint64_t total);

/* Takes the bar away. Harmless on a zeroed or stopped one, and so fit for AUTO. */
void progress_stop(struct progress *progress);

/* What to write before a message, so that it does not run into the bar. */
const char *progress_eraser(void);
