/* A progress bar on standard error, if that is a terminal. One at a time. */
#pragma once

#include "base/util.h"

#include <pthread.h>
#include <stdatomic.h>

struct progress {
    atomic_uint_least64_t done; /* in bytes; any thread may add to either */
    atomic_uint_least64_t total;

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
