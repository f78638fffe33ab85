/* What smfs.h promises of the HDF5 helper, however a program treats SIGCHLD. */
#include "support.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define KERAS_FILE "conversions/cnn.keras"

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    signals++;
}

static void reap_all(int number)
{
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

/* Without SA_RESTART, so that the library's system calls are interrupted. */
static void handle_children(void (*handler)(int))
{
    assert_int_equal(sigaction(SIGCHLD, &(struct sigaction){.sa_handler = handler}, NULL), 0);
}

static int restore_defaults(void **state)
{
    handle_children(SIG_DFL);
    return unsetenv("SMFS_HDF5_HELPER");
}

static void read_keras_file(void)
{
    float bias[1];
    struct smfs_model *model = open_model(KERAS_FILE, NULL, 0);
    assert_int_equal(smfs_read_tensor(model, "layers/dense/vars/1", bias, sizeof bias, 0, NULL),
                     sizeof bias);
    smfs_close(model);
}

static void only_hdf5_signals_and_no_child_is_left(void **state)
{
    handle_children(count_signal);
    smfs_close(open_model("gguf/small.gguf", NULL, 0));
    assert_int_equal(signals, 0);
    read_keras_file();
    assert_int_equal(signals, 1);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

static void a_program_may_ignore_the_signal(void **state)
{
    handle_children(SIG_IGN);
    read_keras_file();
}

static void a_program_may_reap_every_child(void **state)
{
    handle_children(reap_all);
    for (int round = 0; round < 5; round++)
        read_keras_file();
}

static void the_programs_own_child_is_left_to_it(void **state)
{
    pid_t child = fork();
    if (child == 0)
        _exit(7);
    siginfo_t ended;
    assert_int_equal(waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT), 0);
    read_keras_file();
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 7);
}

static void a_crash_without_its_status_is_not_blamed_on_the_file(void **state)
{
    char helper[] = "/tmp/smfs-api-XXXXXX";
    int descriptor = mkstemp(helper);
    dprintf(descriptor, "#!/bin/sh\nprintf '\\1\\0\\0\\0\\0\\0\\0\\0'; kill -ABRT $$\n");
    assert_int_equal(fchmod(descriptor, S_IRWXU), 0);
    assert_int_equal(close(descriptor), 0);
    assert_int_equal(setenv("SMFS_HDF5_HELPER", helper, 1), 0);

    struct smfs_error error = {0};
    struct smfs_model *with_status = smfs_open(KERAS_FILE, NULL, 0, NULL);
    handle_children(SIG_IGN);
    struct smfs_model *without_status = smfs_open(KERAS_FILE, NULL, 0, &error);
    unlink(helper);
    assert_null(without_status);
    assert_error(&error, SMFS_IO, "taken away its status");

    char problems[sizeof error.message] = "";
    assert_non_null(with_status);
    struct smfs_file *file = smfs_file_open(with_status, "problems.txt", NULL);
    assert_true(smfs_file_read(file, problems, sizeof problems - 1, 0, NULL) > 0);
    assert_non_null(strstr(problems, "libhdf5 crashed"));
    smfs_close(with_status);
}

#define CHILD_TEST(test) cmocka_unit_test_teardown(test, restore_defaults)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CHILD_TEST(only_hdf5_signals_and_no_child_is_left),
        CHILD_TEST(a_program_may_ignore_the_signal),
        CHILD_TEST(a_program_may_reap_every_child),
        CHILD_TEST(the_programs_own_child_is_left_to_it),
        CHILD_TEST(a_crash_without_its_status_is_not_blamed_on_the_file),
    };
    return cmocka_run_group_tests(tests, enter_fixtures, NULL);
}
