/* Threads and locks. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* Starts a thread that takes no signals, so that they wake the main one. */
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context);

/* Waits until the condition is signalled or the time has passed. */
void condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds);

static inline pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mutex_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds the mutex until the end of the scope. */
#define HOLD(mutex)                                                                                \
    AUTO(mutex_release) __attribute__((unused)) pthread_mutex_t *held_mutex = mutex_acquire(mutex)

/* Runs job 0 to count - 1, on this thread and on as many others as there are idle cores. Calls may
 * nest. Stops at the first failure, and returns that error. */
typedef bool parallel_job(void *context, size_t job, struct error *error);
bool parallel_for(size_t count, parallel_job *run, void *context, struct error *error);
