#include "base/thread.h"

#include "base/interrupt.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

/* Memory bandwidth is used up long before this, and each thread has buffers. */
#define MOST_HELPERS 31

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failure;
}

void condition_wait_for(pthread_cond_t *condition, pthread_mutex_t *mutex, double seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (long)(seconds * 1e9);
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_timedwait(condition, mutex, &until);
}

/* Helpers that the whole process may still start. */
static atomic_int idle_cores;

static void count_cores(void)
{
    cpu_set_t cores;
    bool known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    idle_cores = known ? MIN(CPU_COUNT(&cores) - 1, MOST_HELPERS) : MOST_HELPERS;
}

static bool claim_core(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_cores);
    int idle = idle_cores;
    while (idle > 0 && !atomic_compare_exchange_weak(&idle_cores, &idle, idle - 1)) {
    }
    return idle > 0;
}

struct team {
    size_t count;
    parallel_job *run;
    void *context;
    struct interrupt_hook hook;
    atomic_size_t next;
    atomic_bool failed;
    struct error *error;
};

static bool run_next_job(struct team *team)
{
    size_t job = team->next++;
    if (job >= team->count || team->failed)
        return false;
    struct error error;
    if (keep_going(&error) && team->run(team->context, job, &error))
        return true;
    if (!atomic_exchange(&team->failed, true))
        *team->error = error;
    return false;
}

static void *help(void *context)
{
    struct team *team = context;
    interrupt_hook = team->hook;
    while (run_next_job(team)) {
    }
    idle_cores++;
    return NULL;
}

bool parallel_for(size_t count, parallel_job *run, void *context, struct error *error)
{
    struct team team = {
        .count = count, .run = run, .context = context, .hook = interrupt_hook, .error = error};
    pthread_t helpers[MOST_HELPERS];
    size_t helper_count = 0;
    /* Cores are claimed before each job, so that a long nested loop gets those that others free. */
    do {
        while (helper_count < MOST_HELPERS && team.next + helper_count + 1 < count &&
               claim_core()) {
            if (!thread_start(&helpers[helper_count], help, &team)) {
                idle_cores++;
                break;
            }
            helper_count++;
        }
    } while (run_next_job(&team));

    /* This core is free while its thread waits. */
    idle_cores += helper_count > 0;
    for (size_t i = 0; i < helper_count; i++)
        pthread_join(helpers[i], NULL);
    idle_cores -= helper_count > 0;
    return !team.failed;
}
