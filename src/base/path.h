/* Paths in the real filesystem. */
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

/* The length of the start of the path that names a regular file, or 0. What follows that can only
 * lie in an archive, and the functions above leave it as it is. */
size_t path_file_end(const char *path);

/* The same, and gives the status of that file, or else of the path. `*cause` is the errno of a stat
 * of the whole path, or 0. */
size_t path_look_up(const char *path, struct stat *status, int *cause);
