/* What the tests of libsmfs share. */
#pragma once

#include <smfs/smfs.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline int enter_fixtures(void **state)
{
    const char *fixtures = getenv("SMFS_FIXTURES");
    if (fixtures && chdir(fixtures) == 0)
        return 0;
    fputs("set SMFS_FIXTURES to the tests/fixtures folder\n", stderr);
    return -1;
}

static inline struct smfs_model *open_model(const char *path, const char *tags, unsigned flags)
{
    struct smfs_error error = {SMFS_OK, "untouched"};
    struct smfs_model *model = smfs_open(path, tags, flags, &error);
    assert_string_equal(error.message, "untouched");
    assert_non_null(model);
    return model;
}

static inline void assert_error(const struct smfs_error *error, enum smfs_status status,
                                const char *part)
{
    if (error->status != status || !strstr(error->message, part) || strchr(error->message, '\n'))
        fail_msg("wanted status %d and \"%s\", not %d: %s", status, part, error->status,
                 error->message);
}
