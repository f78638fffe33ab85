#include "base/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_directory(const char *path, struct arena *arena, struct error *error)
{
    size_t size = (size_t)(path_name(path) - path);
    return size ? arena_copy(arena, (struct span){path, MAX(size - 1, 1)}, error) : ".";
}

const char *path_join(const char *directory, const char *name, struct arena *arena,
                      struct error *error)
{
    if (strcmp(directory, ".") == 0 && *name)
        return arena_copy(arena, span_of(name), error);
    const char *slash = span_ends_with(span_of(directory), "/") ? "" : "/";
    return arena_printf(arena, error, "%s%s%s", directory, slash, name);
}

size_t path_look_up(const char *path, struct stat *status, int *cause)
{
    *cause = stat(path, status) == 0 ? 0 : errno;
    if (*cause != ENOTDIR)
        return !*cause && S_ISREG(status->st_mode) ? strlen(path) : 0;
    char start[PATH_MAX];
    snprintf(start, sizeof start, "%s", path);
    for (char *slash; (slash = strrchr(start, '/'));) {
        *slash = '\0';
        if (stat(start, status) == 0)
            return S_ISREG(status->st_mode) ? strlen(start) : 0;
    }
    return 0;
}

size_t path_file_end(const char *path)
{
    return path_look_up(path, &(struct stat){0}, &(int){0});
}

static const char *resolve(const char *path, bool whole, struct arena *arena, struct error *error)
{
    size_t file_end = path_file_end(path);
    if (file_end && path[file_end]) {
        struct span inside = span_of(path + file_end);
        while (span_strip_suffix(&inside, "/") || span_strip_suffix(&inside, "/.")) {
        }
        const char *file = arena_copy(arena, (struct span){path, file_end}, error);
        file = file ? resolve(file, false, arena, error) : NULL;
        return file ? arena_printf(arena, error, "%s%.*s", file, (int)inside.size, inside.data)
                    : NULL;
    }
    const char *directory = whole ? path : path_directory(path, arena, error);
    if (!directory)
        return NULL;
    AUTO(free_pointer) char *real = realpath(directory, NULL);
    if (!real) {
        error_set_errno(error, "open", path);
        return NULL;
    }
    return whole ? arena_copy(arena, span_of(real), error)
                 : path_join(real, path_name(path), arena, error);
}

const char *path_absolute(const char *path, struct arena *arena, struct error *error)
{
    return resolve(path, is_directory(path), arena, error);
}

const char *path_absolute_name(const char *path, struct arena *arena, struct error *error)
{
    struct span trimmed = span_of(path);
    while (trimmed.size > 1 && span_ends_with(trimmed, "/"))
        trimmed.size--;
    if (!(path = arena_copy(arena, trimmed, error)))
        return NULL;
    bool is_nameless = span_among(span_of(path_name(path)), (const char *[]){"", ".", "..", NULL});
    return resolve(path, is_nameless, arena, error);
}

bool path_is_within(const char *path, const char *directory)
{
    size_t size = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    return strncmp(path, directory, size) == 0 && (path[size] == '\0' || path[size] == '/');
}

bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
