/* Fixtures, and a scratch folder. These fail the test if they cannot do their job. */
#pragma once

#include "base/buffer.h"

#include <limits.h>

struct path {
    char text[PATH_MAX];
};

struct path path_in(const char *folder, const char *name);
struct path fixture_path(const char *name);

/* cmocka's setup and teardown for a group that uses scratch_path. */
int scratch_create(void **state);
int scratch_remove(void **state);
struct path scratch_path(const char *name);

struct buffer file_read(const char *path);

/* Makes the folders above it, too. */
void file_write(const char *path, struct span content);
