#include "mount/workers.h"

#include "base/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define MOST_WORKERS 256
#define RETRY_MICROSECONDS 50000

struct worker {
    struct pool *pool;
    pthread_t thread;
    struct fuse_buf buffer;
};

struct pool {
    struct fuse_session *session;
    size_t most;
    atomic_int waiting; /* for a request */
    atomic_int failure; /* an errno */
    sem_t finished;

    pthread_mutex_t lock;
    bool is_closed;
    size_t count;
    struct worker workers[MOST_WORKERS];
};

static void *work(void *context);

static bool add_worker(struct pool *pool)
{
    HOLD(&pool->lock);
    if (pool->is_closed || pool->count == pool->most)
        return false;
    struct worker *worker = &pool->workers[pool->count];
    worker->pool = pool;
    bool started = thread_start(&worker->thread, work, worker);
    pool->count += started;
    return started;
}

/* A worker can be cancelled only here, where it holds nothing. */
static int receive(struct worker *worker)
{
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    int size = fuse_session_receive_buf(worker->pool->session, &worker->buffer);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    return size;
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct pool *pool = worker->pool;
    int size;
    do {
        pool->waiting++;
        size = receive(worker);
        bool was_last = --pool->waiting == 0;
        if (size == -ENOMEM)
            usleep(RETRY_MICROSECONDS);
        if (size > 0 && was_last)
            add_worker(pool);
        if (size > 0)
            fuse_session_process_buf(pool->session, &worker->buffer);
    } while ((size > 0 || size == -EINTR || size == -ENOMEM) &&
             !fuse_session_exited(pool->session));
    if (size < 0 && !fuse_session_exited(pool->session))
        pool->failure = -size;
    fuse_session_exit(pool->session);
    sem_post(&pool->finished);
    return NULL;
}

bool workers_run(struct fuse_session *session, size_t most_threads, struct error *error)
{
    struct pool pool = {session, MIN(MAX(most_threads, 1), MOST_WORKERS),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&pool.finished, 0, 0);
    bool started = add_worker(&pool) || fail_memory(error);
    /* A signal interrupts the wait; the timeout is for one that comes just before it. */
    while (started && !fuse_session_exited(session))
        sem_timedwait(&pool.finished, &(struct timespec){time(NULL) + 5});

    pthread_mutex_lock(&pool.lock);
    pool.is_closed = true;
    pthread_mutex_unlock(&pool.lock);
    for (size_t i = 0; i < pool.count; i++)
        pthread_cancel(pool.workers[i].thread);
    for (size_t i = 0; i < pool.count; i++) {
        pthread_join(pool.workers[i].thread, NULL);
        free(pool.workers[i].buffer.mem);
    }
    sem_destroy(&pool.finished);
    return started &&
           (!pool.failure ||
            fail(error, ERROR_IO, "cannot read from the kernel: %s; mount the model again",
                 strerror(pool.failure)));
}
