#include "mount/reader_state.h"

#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define BIT(signal) ((uint64_t)1 << ((signal)-1))
#define STOPPING_SIGNALS (BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGKILL) | BIT(SIGTERM))

static uint64_t signals_in(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

enum reader_state reader_state_of(pid_t thread)
{
    char status[8 * KIB] = "";
    if (thread <= 0)
        return READER_UNKNOWN;
    snprintf(status, sizeof status, "/proc/%d/status", thread);
    AUTO(close_descriptor) int fd = open(status, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, status, sizeof status - 1);
    if (size <= 0)
        return kill(thread, 0) != 0 && errno == ESRCH ? READER_LEAVING : READER_UNKNOWN;
    status[size] = '\0';

    /* A signal stays pending for as long as its thread waits for us. */
    uint64_t pending = signals_in(status, "\nSigPnd:") | signals_in(status, "\nShdPnd:");
    bool must_stop = pending & ~signals_in(status, "\nSigBlk:") & STOPPING_SIGNALS;
    return must_stop || strstr(status, "\nState:\tZ") ? READER_LEAVING : READER_WAITING;
}
