/* Paths in the real filesystem, and listings of its directories. */
#pragma once

#include "base/arena.h"

#include <sys/stat.h>

/* What follows the last slash; empty for "dir/". */
const char *path_name(const char *path);

/* The directory that holds path_name(path); "." if the path has no slash. */
const char *path_directory(const char *path, struct arena *arena, struct error *error);

/* "directory/name", or just the name within ".". An empty name leaves the slash. */
const char *path_join(const char *directory, const char *name, struct arena *arena,
                      struct error *error);

/* An absolute path without symbolic links, except that a last component that is no directory stays
 * as it is. That one need not exist, as a checkpoint prefix does not. */
const char *path_absolute(const char *path, struct arena *arena, struct error *error);

/* The same, but a link to a directory keeps its own name too, and a final slash is dropped. */
const char *path_absolute_name(const char *path, struct arena *arena, struct error *error);

/* Whether the path is the directory or lies below it. Both are absolute. */
bool path_is_within(const char *path, const char *directory);

bool is_directory(const char *path);

struct listed_name {
    struct span name;   /* ends in a NUL */
    unsigned char type; /* DT_DIR, DT_LNK, DT_REG or another */
};

struct listing {
    const char *directory;
    const struct listed_name
        *names; /* in byte order, without ".", ".." and ways into the daemon's own mount */
    size_t count;
};

bool listing_read(struct listing *listing, const char *directory, struct arena *arena,
                  struct error *error);

/* The entry named stem + suffix, or NULL. */
const struct listed_name *listing_find(const struct listing *listing, struct span stem,
                                       const char *suffix);

/* Follows symbolic links. */
bool listing_stat(const struct listing *listing, const struct listed_name *entry,
                  struct stat *status);
bool listing_is_directory(const struct listing *listing, const struct listed_name *entry);
