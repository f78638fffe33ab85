#include "base/error.h"

#include "base/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

void error_set_list(struct error *error, enum error_code code, const char *format, va_list values)
{
    char raw[sizeof error->message];
    vsnprintf(raw, sizeof raw, format, values);
    error->code = code;
    escape_into(error->message, sizeof error->message, span_of(raw), ESCAPE_TERMINAL);
}

void error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    error_set_list(error, code, format, values);
    va_end(values);
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error prefix;
    va_list values;
    va_start(values, format);
    error_set_list(&prefix, error->code, format, values);
    va_end(values);
    error_set(error, error->code, "%s%s", prefix.message, error->message);
}

void error_set_errno(struct error *error, const char *action, const char *path)
{
    static const struct {
        int number;
        enum error_code code;
        const char *advice;
    } causes[] = {
        {ENOENT, ERROR_NOT_FOUND, "check the path"},
        {ENOTDIR, ERROR_NOT_FOUND, "check the path"},
        {ENAMETOOLONG, ERROR_NOT_FOUND, "use a shorter path"},
        {ELOOP, ERROR_NOT_FOUND, "check the symbolic links on that path"},
        {EACCES, ERROR_DENIED, "check its permissions"},
        {EPERM, ERROR_DENIED, "check its permissions"},
        {ENOMEM, ERROR_NO_MEMORY, "free some and try again"},
        {EMFILE, ERROR_NO_DESCRIPTORS, "raise ulimit -n"},
        {ENFILE, ERROR_NO_DESCRIPTORS, "close some and try again"},
        {ENOSPC, ERROR_IO, "free some and try again"},
        {EDQUOT, ERROR_IO, "free some space and try again"},
        {EFBIG, ERROR_IO, "raise ulimit -f or use another filesystem"},
        {0, ERROR_IO, "check the filesystem that holds it"},
    };
    size_t i = 0;
    while (causes[i].number && causes[i].number != errno)
        i++;
    char cause[128];
    error_set(error, causes[i].code, "cannot %s %s: %s; %s", action, path,
              strerror_r(errno, cause, sizeof cause), causes[i].advice);
}

void error_set_limit(struct error *error, const char *path, uint64_t limit, const char *what)
{
    error_set(error, ERROR_LIMIT,
              "%s has more than %" PRIu64 " %s, which is past the limit; see LIMITS in smfs(1)",
              path, limit, what);
}

const char *error_code_name(enum error_code code)
{
    static const char *const names[] = {
        [ERROR_NONE] = "none",
        [ERROR_NOT_FOUND] = "not_found",
        [ERROR_AMBIGUOUS] = "ambiguous",
        [ERROR_UNSUPPORTED] = "unsupported",
        [ERROR_LFS_POINTER] = "lfs_pointer",
        [ERROR_DAMAGED] = "damaged",
        [ERROR_CHECKSUM] = "checksum",
        [ERROR_MISSING_SHARD] = "missing_shard",
        [ERROR_SHORT_SHARD] = "short_shard",
        [ERROR_PARTITIONS] = "partitions",
        [ERROR_LIMIT] = "limit",
        [ERROR_DENIED] = "denied",
        [ERROR_PRIVATE] = "private",
        [ERROR_WRONG_KIND] = "wrong_kind",
        [ERROR_IO] = "io",
        [ERROR_CHANGED] = "changed",
        [ERROR_STALE] = "stale",
        [ERROR_NO_MEMORY] = "no_memory",
        [ERROR_NO_DESCRIPTORS] = "no_descriptors",
        [ERROR_INTERRUPTED] = "interrupted",
    };
    return names[code];
}
