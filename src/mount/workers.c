#include "mount/workers.h"

#include "base/thread.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define RETRY_MICROSECONDS 50000

/* Each worker keeps its buffers, so past these one is added only when all seem to be stuck. */
#define READY_WORKERS 10
#define STUCK_NANOSECONDS 100000000
#define IDLE_NANOSECONDS 5000000000

struct worker {
    struct pool *pool;
    pthread_t thread;
    struct fuse_buf buffer;
};

struct pool {
    struct fuse_session *session;
    size_t most;
    atomic_int waiting; /* for a request */
    atomic_uint received;
    atomic_int failure; /* an errno */
    sem_t news;         /* a worker has ended, or all are busy */

    pthread_mutex_t lock;
    bool is_closed;
    size_t count;
    struct worker workers[MOST_WORKERS];
};

static void *work(void *context);

static bool add_worker(struct pool *pool, size_t most)
{
    HOLD(&pool->lock);
    if (pool->is_closed || pool->count >= MIN(most, pool->most))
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
        pool->received++;
        bool was_last = --pool->waiting == 0;
        if (size == -ENOMEM)
            usleep(RETRY_MICROSECONDS);
        if (size > 0 && was_last && !add_worker(pool, READY_WORKERS))
            sem_post(&pool->news);
        if (size > 0)
            fuse_session_process_buf(pool->session, &worker->buffer);
    } while ((size > 0 || size == -EINTR || size == -ENOMEM) &&
             !fuse_session_exited(pool->session));
    if (size < 0 && !fuse_session_exited(pool->session))
        pool->failure = -size;
    fuse_session_exit(pool->session);
    sem_post(&pool->news);
    return NULL;
}

/* A signal interrupts the wait; the longer timeout is for one that comes just before it. */
static void supervise(struct pool *pool)
{
    while (!fuse_session_exited(pool->session)) {
        unsigned received = pool->received;
        bool are_busy = pool->waiting == 0;
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        int64_t nanoseconds = until.tv_nsec + (are_busy ? STUCK_NANOSECONDS : IDLE_NANOSECONDS);
        until =
            (struct timespec){until.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
        if (sem_timedwait(&pool->news, &until) != 0 && pool->waiting == 0 &&
            pool->received == received)
            add_worker(pool, MOST_WORKERS);
    }
}

bool workers_run(struct fuse_session *session, size_t most_threads, struct error *error)
{
    struct pool pool = {.session = session,
                        .most = MIN(MAX(most_threads, 1), MOST_WORKERS),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&pool.news, 0, 0);
    bool started = add_worker(&pool, READY_WORKERS) || fail_memory(error);
    if (started)
        supervise(&pool);

    pthread_mutex_lock(&pool.lock);
    pool.is_closed = true;
    pthread_mutex_unlock(&pool.lock);
    for (size_t i = 0; i < pool.count; i++)
        pthread_cancel(pool.workers[i].thread);
    for (size_t i = 0; i < pool.count; i++) {
        pthread_join(pool.workers[i].thread, NULL);
        free(pool.workers[i].buffer.mem);
    }
    sem_destroy(&pool.news);
    return started &&
           (!pool.failure ||
            fail(error, ERROR_IO, "cannot read from the kernel: %s; mount the model again",
                 strerror(pool.failure)));
}
