/* The memo and parallel_for. cmocka may only fail on the main thread, so others just record. */
#include "base/interrupt.h"
#include "base/memo.h"
#include "base/thread.h"

#include "support/check.h"

#include <sched.h>
#include <stdatomic.h>

#define THREADS 8
#define JOBS 1000

struct subject {
    struct memo *memo;
    atomic_int builds;
    enum error_code failure;
    atomic_bool is_held; /* its builder waits until this is cleared */
    void *results[THREADS];
    atomic_size_t askers;
};

static void *build_counted(const void *about, struct arena *arena, struct error *error)
{
    struct subject *subject = (struct subject *)about;
    subject->builds++;
    while (subject->is_held)
        sched_yield();
    if (!subject->failure)
        return ARENA_NEW(arena, int, 1, error);
    error_set(error, subject->failure, "failure %d", (int)subject->builds);
    return NULL;
}

static void *build_dependent(const void *about, struct arena *arena, struct error *error)
{
    const struct subject *subject = about;
    return memo_get(subject->memo, build_counted, subject, error) ? ARENA_NEW(arena, int, 1, error)
                                                                  : NULL;
}

static void results_are_kept_by_builder_and_subject(void **state)
{
    AUTO(memo_free) struct memo memo = MEMO_INITIALIZER;
    static struct subject subjects[500];
    struct error error;
    for (struct subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++) {
        subject->memo = &memo;
        assert_succeeds(subject->results[0] = memo_get(&memo, build_dependent, subject, &error));
    }
    for (struct subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++) {
        assert_ptr_equal(memo_get(&memo, build_dependent, subject, &error), subject->results[0]);
        assert_ptr_not_equal(memo_get(&memo, build_counted, subject, &error), subject->results[0]);
        assert_int_equal(subject->builds, 1);
    }
}

static void only_permanent_errors_are_remembered(void **state)
{
    AUTO(memo_free) struct memo memo = MEMO_INITIALIZER;
    struct subject damaged = {.failure = ERROR_DAMAGED};
    struct subject starved = {.failure = ERROR_NO_MEMORY};
    struct error error;
    assert_null(memo_get(&memo, build_counted, &damaged, &error));
    assert_null(memo_get(&memo, build_counted, &starved, &error));
    damaged.failure = starved.failure = ERROR_NONE;
    assert_succeeds(memo_get(&memo, build_counted, &starved, &error));
    assert_null(memo_get(&memo, build_counted, &damaged, &error));
    assert_int_equal(error.code, ERROR_DAMAGED);
    assert_string_equal(error.message, "failure 1");
}

static void *ask(void *context)
{
    struct subject *subject = context;
    struct error error;
    size_t asker = subject->askers++;
    subject->results[asker] = memo_get(subject->memo, build_counted, subject, &error);
    return NULL;
}

static void one_thread_builds_for_all(void **state)
{
    AUTO(memo_free) struct memo memo = MEMO_INITIALIZER;
    struct subject subject = {&memo, .is_held = true};
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_true(thread_start(&threads[i], ask, &subject));
    while (subject.askers < THREADS)
        sched_yield();
    subject.is_held = false;
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(subject.builds, 1);
    assert_non_null(subject.results[0]);
    for (size_t i = 0; i < THREADS; i++)
        assert_ptr_equal(subject.results[i], subject.results[0]);
}

static bool always(void *context)
{
    return true;
}

static void a_slow_build_holds_up_neither_others_nor_an_interrupt(void **state)
{
    AUTO(memo_free) struct memo memo = MEMO_INITIALIZER;
    struct subject slow = {&memo, .is_held = true};
    struct subject other = {&memo};
    struct error error;
    pthread_t builder;
    assert_true(thread_start(&builder, ask, &slow));
    while (!slow.builds)
        sched_yield();
    void *other_result = memo_get(&memo, build_counted, &other, &error);
    interrupt_hook.is_interrupted = always;
    void *slow_result = memo_get(&memo, build_counted, &slow, &error);
    interrupt_hook.is_interrupted = NULL;
    slow.is_held = false;
    pthread_join(builder, NULL);
    assert_non_null(other_result);
    assert_null(slow_result);
    assert_int_equal(error.code, ERROR_INTERRUPTED);
    assert_non_null(slow.results[0]);
}

static bool count_run(void *runs, size_t job, struct error *error)
{
    ((atomic_int *)runs)[job]++;
    return true;
}

static bool run_ten(void *runs, size_t job, struct error *error)
{
    return parallel_for(10, count_run, (atomic_int *)runs + 10 * job, error);
}

static void every_job_runs_once_even_when_nested(void **state)
{
    for (size_t count = 0; count <= JOBS / 10; count++) {
        atomic_int runs[JOBS] = {0};
        struct error error;
        assert_succeeds(parallel_for(count, run_ten, runs, &error));
        for (size_t job = 0; job < JOBS; job++)
            assert_int_equal(runs[job], job < 10 * count);
    }
}

static bool fail_from_the_fifth(void *runs, size_t job, struct error *error)
{
    ++*(atomic_int *)runs;
    error_set(error, ERROR_CHECKSUM, "a job failed");
    return job < 5;
}

static void a_failure_stops_the_rest(void **state)
{
    atomic_int runs = 0;
    struct error error;
    assert_false(parallel_for(JOBS, fail_from_the_fifth, &runs, &error));
    assert_int_equal(error.code, ERROR_CHECKSUM);
    assert_string_equal(error.message, "a job failed");
    assert_in_range(runs, 1, 5 + 32); /* each thread may start one that fails */
}

static void an_interrupt_reaches_every_thread(void **state)
{
    atomic_int runs[JOBS] = {0};
    struct error error;
    interrupt_hook.is_interrupted = always;
    bool finished = parallel_for(JOBS, count_run, runs, &error);
    interrupt_hook.is_interrupted = NULL;
    assert_false(finished);
    assert_int_equal(error.code, ERROR_INTERRUPTED);
    for (size_t job = 0; job < JOBS; job++)
        assert_int_equal(runs[job], 0);
}

static bool meet(void *context, size_t job, struct error *error)
{
    atomic_int *arrived = context;
    ++*arrived;
    for (double deadline = seconds_now() + 60; *arrived < 2 && seconds_now() < deadline;)
        sched_yield();
    error_set(error, ERROR_IO, "the jobs did not run at the same time");
    return *arrived == 2;
}

/* Last, so that it also shows that the tests above gave their cores back. */
static void jobs_use_a_second_core(void **state)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) < 2) {
        print_message("there is only one core\n");
        skip();
    }
    struct error error;
    atomic_int arrived = 0;
    assert_succeeds(parallel_for(2, meet, &arrived, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_kept_by_builder_and_subject),
        cmocka_unit_test(only_permanent_errors_are_remembered),
        cmocka_unit_test(one_thread_builds_for_all),
        cmocka_unit_test(a_slow_build_holds_up_neither_others_nor_an_interrupt),
        cmocka_unit_test(every_job_runs_once_even_when_nested),
        cmocka_unit_test(a_failure_stops_the_rest),
        cmocka_unit_test(an_interrupt_reaches_every_thread),
        cmocka_unit_test(jobs_use_a_second_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
