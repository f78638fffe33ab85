/* Everything that a model computes on first use: indexes, statistics, layouts of files.
 *
 * A result is named by the function that builds it and the object that it is about, so a higher
 * layer caches what it likes without a field in a lower layer's struct. Any thread may ask. */
#pragma once

#include "base/arena.h"

#include <pthread.h>

struct memo {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    struct memo_cell **buckets;
    size_t bucket_count;
    size_t cell_count;
};

#define MEMO_INITIALIZER                                                                           \
    ((struct memo){.lock = PTHREAD_MUTEX_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER})

/* Builds a result in the arena, or returns NULL. It may ask the memo for other results. */
typedef void *memo_builder(const void *subject, struct arena *arena, struct error *error);

/* Returns build(subject), which lives until memo_free. Only one thread builds it; others wait.
 * A permanent error is remembered like a result, and any other is tried again next time. */
void *memo_get(struct memo *memo, memo_builder *build, const void *subject, struct error *error);

void memo_free(struct memo *memo);
