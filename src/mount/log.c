#include "mount/log.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "base/span.h"
#include "base/thread.h"
#include "mount/fuse_api.h"

#include <stdio.h>
#include <syslog.h>

#define FLOOD_SECONDS 10
#define FLOOD_MESSAGES 50

static bool is_detached; /* set before there are threads */

void log_message(const char *format, ...)
{
    struct error text;
    va_list values;
    va_start(values, format);
    error_set_list(&text, ERROR_NONE, format, values);
    va_end(values);
    if (is_detached)
        syslog(LOG_ERR, "%s", text.message);
    else
        fprintf(stderr, "smfs: %s\n", text.message);
}

static bool is_news(const char *message)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t recent[FLOOD_MESSAGES];
    static size_t count;
    static double since;
    HOLD(&lock);
    if (seconds_now() > since + FLOOD_SECONDS) {
        since = seconds_now();
        count = 0;
    }
    uint64_t hash = span_hash(span_of(message), 0);
    for (size_t i = 0; i < count; i++)
        if (recent[i] == hash)
            return false;
    if (count == FLOOD_MESSAGES)
        return false;
    recent[count++] = hash;
    return true;
}

void log_failure(const char *message)
{
    if (is_news(message))
        log_message("%s", message);
}

PRINTF_LIKE(2, 0) static void forward(enum fuse_log_level level, const char *format, va_list values)
{
    vsyslog((int)level, format, values); /* libfuse numbers its levels as syslog does */
}

void log_to_syslog(void)
{
    /* Connected now, while there are descriptors to spare. */
    openlog("smfs", LOG_PID | LOG_NDELAY, LOG_DAEMON);
    fuse_set_log_func(forward);
    is_detached = true;
}
