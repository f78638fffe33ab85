#include "formats/hdf5/helper_process.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/hdf5/helper_path.h"
#include "formats/hdf5/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_MILLISECONDS 100
#define RECEIVE_SIZE (64 * KIB)

struct helper {
    const struct source *source;
    const char *program;
    pid_t pid;
    int socket;
    bool has_spoken;
    bool is_done;
    bool has_hung_up;       /* before the end of its listing */
    struct buffer received; /* what is not yet a whole record */
    struct buffer reply;
};

/* Ends it and gives its status. False if the program has reaped it already, and its number may then
 * be another's. */
static bool helper_reap(struct helper *helper, int *status)
{
    pid_t pid = helper->pid;
    helper->pid = 0;
    pid_t reaped = pid > 0 ? waitpid(pid, status, WNOHANG) : -1;
    if (reaped == 0) {
        kill(pid, SIGKILL);
        reaped = (pid_t)TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
    }
    return reaped > 0;
}

static void helper_stop(struct helper *helper)
{
    close_descriptor(&helper->socket);
    helper_reap(helper, NULL);
    buffer_free(&helper->received);
    buffer_free(&helper->reply);
}

/* In a process group of its own, so that a Ctrl-C that the program survives does not end it.
 * Returns an errno. */
static int spawn(pid_t *pid, char *const *arguments, int socket)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    bool is_prepared =
        !posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO) &&
        !posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) &&
        !posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int failure = is_prepared
                      ? posix_spawn(pid, arguments[0], &actions, &attributes, arguments, environ)
                      : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool fail_to_run(const struct helper *helper, const char *cause, struct error *error)
{
    return fail(error, ERROR_IO,
                "cannot read %s: HDF5 needs the program %s, which did not run (%s); check that it "
                "and libhdf5 are installed",
                helper->source->path, helper->program, cause);
}

static bool helper_start(struct helper *helper, uint64_t claimed_size, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, "make a socket to list", helper->source->path);
    helper->socket = ends[0];
    AUTO(close_descriptor) int other_end = ends[1];
    char size[24], claimed[24];
    snprintf(size, sizeof size, "%" PRIu64, helper->source->size);
    snprintf(claimed, sizeof claimed, "%" PRIu64, claimed_size);
    char *arguments[] = {(char *)helper->program, HDF5_PROTOCOL, size, claimed, NULL};
    int failure = spawn(&helper->pid, arguments, other_end);
    return !failure || fail_to_run(helper, strerror(failure), error);
}

/* Counts waits and not seconds, so that time does not run while this process is stopped. */
static bool wait_until(const struct helper *helper, short event, struct error *error)
{
    struct pollfd ready = {.fd = helper->socket, .events = event};
    for (int waits = 0; waits * POLL_MILLISECONDS < LIMIT_HDF5_SILENT_SECONDS * 1000;) {
        if (!keep_going(error))
            return false;
        int count = poll(&ready, 1, POLL_MILLISECONDS);
        if (count > 0)
            return true;
        waits += count == 0;
    }
    return fail(error, ERROR_IO, "cannot read %s: %s has not answered for %d seconds; try again",
                helper->source->path, helper->program, LIMIT_HDF5_SILENT_SECONDS);
}

/* A helper that has died, or asks for what is not there, is done. */
static bool answer(struct helper *helper, struct span body, struct error *error)
{
    struct read_record request = {0};
    memcpy(&request, body.data, MIN(body.size, sizeof request));
    helper->is_done = request.size > HDF5_LARGEST_READ ||
                      !range_fits(request.offset, request.size, helper->source->size);
    if (helper->is_done)
        return true;
    char *bytes = buffer_room(&helper->reply, request.size);
    if (!buffer_ok(&helper->reply, error) ||
        !source_read(helper->source, request.offset, bytes, request.size, error))
        return false;
    for (size_t done = 0; done < request.size && !helper->is_done;) {
        ssize_t sent =
            send(helper->socket, bytes + done, request.size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent >= 0)
            done += (size_t)sent;
        else if (errno != EAGAIN && errno != EINTR)
            helper->is_done = helper->has_hung_up = true;
        else if (!wait_until(helper, POLLOUT, error))
            return false;
    }
    return true;
}

static bool receive(struct helper *helper, struct error *error)
{
    char *room = buffer_room(&helper->received, RECEIVE_SIZE);
    if (!buffer_ok(&helper->received, error) || !wait_until(helper, POLLIN, error))
        return false;
    ssize_t got = TEMP_FAILURE_RETRY(recv(helper->socket, room, RECEIVE_SIZE, 0));
    helper->is_done = helper->has_hung_up = got <= 0;
    helper->has_spoken |= got > 0;
    helper->received.size += got > 0 ? (size_t)got : 0;
    return true;
}

static bool take_records(struct helper *helper, struct buffer *records, struct error *error)
{
    struct span rest = buffer_span(&helper->received);
    struct record_header header;
    while (!helper->is_done && rest.size >= sizeof header) {
        memcpy(&header, rest.data, sizeof header);
        if (records->size + header.size > LIMIT_HDF5_LISTING_BYTES)
            return fail_over_limit(error, helper->source->path, LIMIT_HDF5_LISTING_BYTES,
                                   "bytes of names, attributes and strings");
        if (header.size > rest.size - sizeof header)
            break;
        struct span record = span_head(rest, sizeof header + header.size);
        if (header.kind != RECORD_READ)
            buffer_add_span(records, record);
        else if (!answer(helper, span_from(record, sizeof header), error))
            return false;
        helper->is_done |= header.kind == RECORD_END;
        rest = span_from(rest, record.size);
    }
    if (rest.size < helper->received.size)
        memmove(helper->received.data, rest.data, rest.size);
    helper->received.size = rest.size;
    return buffer_ok(records, error);
}

/* The file is to blame if the helper crashed or ran into its own limits, and not if it was killed,
 * as it is when the machine lacks memory. */
static bool check_death(struct helper *helper, struct error *error)
{
    int status;
    if (!helper_reap(helper, &status))
        return fail(error, ERROR_IO,
                    "cannot read %s: %s ended early, and this program has taken away its status; "
                    "see smtool check",
                    helper->source->path, helper->program);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    static const int own_signals[] = {0,       SIGABRT, SIGBUS,  SIGFPE, SIGILL,
                                      SIGPROF, SIGSEGV, SIGTRAP, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(own_signals); i++)
        if (signal == own_signals[i])
            return true;
    return fail(error, ERROR_IO,
                "cannot read %s: %s was ended from outside (%s), perhaps for lack of memory; try "
                "again",
                helper->source->path, helper->program, strsignal(signal));
}

bool hdf5_run_helper(const struct source *source, uint64_t claimed_size, struct buffer *records,
                     struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(helper_stop)
    struct helper helper = {source, hdf5_helper_path(&scratch, error), .socket = -1};
    if (!helper.program || !helper_start(&helper, claimed_size, error))
        return false;
    while (!helper.is_done)
        if (!receive(&helper, error) || !take_records(&helper, records, error))
            return false;
    /* It has asked for no byte, so the file is not to blame. */
    if (!helper.has_spoken)
        return fail_to_run(&helper, "it ended at once", error);
    return !helper.has_hung_up || check_death(&helper, error);
}
