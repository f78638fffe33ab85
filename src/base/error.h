/* Errors with causes. A function that can fail takes a struct error last, and returns false or
 * NULL once it has filled that in. A message names the file, the cause and the next step. */
#pragma once

#include "base/buffer.h"

#include <stdarg.h>

enum error_code {
    ERROR_NONE,
    /* Facts about the model's files, which trying again will not change. */
    ERROR_NOT_FOUND,
    ERROR_AMBIGUOUS,
    ERROR_UNSUPPORTED,
    ERROR_LFS_POINTER,
    ERROR_DAMAGED,
    ERROR_CHECKSUM,
    ERROR_MISSING_SHARD,
    ERROR_SHORT_SHARD,
    ERROR_PARTITIONS,
    ERROR_LIMIT,
    ERROR_DENIED,
    ERROR_PRIVATE, /* it may be read, but not shown to other users */
    ERROR_WRONG_KIND,
    /* Facts about this attempt. */
    ERROR_IO,
    ERROR_CHANGED,
    ERROR_STALE,
    ERROR_NO_MEMORY,
    ERROR_NO_DESCRIPTORS,
    ERROR_INTERRUPTED,
};

struct error {
    enum error_code code;
    char message[2048]; /* one line, safe to print on a terminal */
};

/* An error that is kept for later, in no more memory than its message needs. */
struct fault {
    enum error_code code;
    const char *message;
};

/* The next step for most damage. */
#define COPY_AGAIN "copy it again from the original"
#define OR_NOVERIFY ", or read it as it is with -o noverify"

void error_set(struct error *error, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
void error_set_list(struct error *error, enum error_code code, const char *format, va_list values)
    PRINTF_LIKE(3, 0);

/* Puts context before the message, keeping the code. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* From errno: "cannot ACTION PATH: cause". */
void error_set_errno(struct error *error, const char *action, const char *path);

/* "PATH has more than LIMIT WHAT". */
void error_set_limit(struct error *error, const char *path, uint64_t limit, const char *what);

/* Each of these is false, so that `return fail(...)` ends a function. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_over_limit(...) (error_set_limit(__VA_ARGS__), false)
#define fail_with(error, fault) fail(error, (fault)->code, "%s", (fault)->message)
#define fail_memory(error) fail(error, ERROR_NO_MEMORY, "out of memory; free some and try again")

static inline bool buffer_ok(const struct buffer *buffer, struct error *error)
{
    return !buffer->failed || fail_memory(error);
}

static inline bool error_is_permanent(const struct error *error)
{
    return error->code < ERROR_IO;
}

/* Whether the file may yet be completed or restored, so that the error must not be remembered. */
static inline bool error_may_heal(const struct error *error)
{
    return error->code == ERROR_SHORT_SHARD || error->code == ERROR_CHANGED;
}

/* Whether the files are at fault, for good or for now, and not this attempt. */
static inline bool error_is_in_files(const struct error *error)
{
    return error_is_permanent(error) || error->code == ERROR_CHANGED;
}

/* The same, or reading them failed, as it does while a trainer deletes them. */
static inline bool error_is_in_files_or_disk(const struct error *error)
{
    return error_is_in_files(error) || error->code == ERROR_IO;
}

/* The stable name that `smtool check --json` prints. */
const char *error_code_name(enum error_code code);
