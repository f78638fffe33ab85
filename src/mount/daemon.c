#include "mount/daemon.h"

#include "mount/arguments.h"
#include "mount/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

void open_standard_descriptors(void)
{
    int fd;
    do {
        fd = open("/dev/null", O_RDWR);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static enum exit_status await_child(pid_t child, int from_child,
                                    const struct mountpoint *mountpoint)
{
    char ready;
    if (TEMP_FAILURE_RETRY(read(from_child, &ready, 1)) == 1) {
        /* libfuse may still reject the kernel's terms, and only a request shows that it has not. */
        struct stat root;
        if (mountpoint->is_descriptor || stat(mountpoint->path, &root) == 0 || errno == EACCES)
            return EXIT_MOUNTED;
        log_message("%s does not answer: %m; run smfs -f to see why", mountpoint->path);
        return EXIT_NOT_MOUNTED;
    }
    int status = 0;
    if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
        log_message("the daemon was killed by signal %d before it had mounted %s", WTERMSIG(status),
                    mountpoint->path);
    mountpoint_remove_if_made(mountpoint);
    return EXIT_NOT_MOUNTED;
}

int daemon_fork(const struct mountpoint *mountpoint, struct error *error)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        error_set_errno(error, "start a daemon for", mountpoint->path);
        return -1;
    }
    close(ends[child ? 1 : 0]);
    if (child)
        _exit(await_child(child, ends[0], mountpoint));
    return ends[1];
}

void daemon_detach(int to_parent)
{
    setsid();
    if (chdir("/") != 0)
        log_message("cannot leave the working directory: %m");
    log_to_syslog();
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    open_standard_descriptors();
    if (write(to_parent, "", 1) != 1)
        log_message("the command that started this mount has gone");
    close(to_parent);
}
