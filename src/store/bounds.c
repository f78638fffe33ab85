#include "store/bounds.h"

#include "base/path.h"

#include <limits.h>
#include <stdio.h>

#define READ_BITS (S_IRUSR | S_IRGRP | S_IROTH)

static const char *blobs_in(struct span folder, struct arena *arena, struct error *error)
{
    return arena_printf(arena, error, "%.*s/blobs", (int)folder.size, folder.data);
}

bool bounds_of(struct bounds *bounds, const char *directory, struct arena *arena,
               struct error *error)
{
    struct stat status;
    if (stat(directory, &status) != 0)
        return fail_errno(error, "examine", directory);
    *bounds = (struct bounds){.directory = path_absolute(directory, arena, error),
                              .readers = status.st_mode & READ_BITS};
    if (!bounds->directory)
        return false;
    /* In that cache a model is ROOT/snapshots/REVISION/..., and each file links to ROOT/blobs/HASH.
     */
    const char *snapshots = NULL;
    for (const char *at = bounds->directory; (at = strstr(at, "/snapshots/")); at++)
        snapshots = at;
    if (!snapshots)
        return true;
    struct span root = {.data = bounds->directory, .size = (size_t)(snapshots - bounds->directory)};
    bounds->blobs = blobs_in(root, arena, error);
    if (!bounds->blobs || !span_starts_with(span_after_last(root, '/'), "models--"))
        return bounds->blobs;
    bounds->shared_blobs = blobs_in(span_parent(root), arena, error);
    return bounds->shared_blobs;
}

bool bounds_around(struct bounds *bounds, const char *path, struct arena *arena,
                   struct error *error)
{
    size_t file_end = path_file_end(path);
    if (file_end)
        path = arena_copy(arena, (struct span){path, file_end}, error);
    const char *directory = !path || is_directory(path) ? path : path_directory(path, arena, error);
    return directory && bounds_of(bounds, directory, arena, error);
}

/* Whether those users can read the file, and pass through each folder that is longer than `top`. */
static bool is_open_to(mode_t readers, const char *real_path, const char *top)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s", real_path);
    for (mode_t needed = readers; strlen(path) > strlen(top); needed = readers >> 2) {
        if (stat(path, &status) != 0 || (status.st_mode & needed) != needed)
            return false;
        *strrchr(path, '/') = '\0';
    }
    return true;
}

/* The folder of the model's that the path lies in, or NULL. */
static const char *top_of(const struct bounds *bounds, const char *real_path)
{
    if (path_is_within(real_path, bounds->directory))
        return bounds->directory;
    return bounds->blobs && path_is_within(real_path, bounds->blobs) ? bounds->blobs : NULL;
}

bool bounds_hold(const struct bounds *bounds, const char *real_path)
{
    const char *top = top_of(bounds, real_path);
    if (!top && bounds->shared_blobs && path_is_within(real_path, bounds->shared_blobs))
        top = bounds->shared_blobs;
    struct stat status;
    return top && stat(real_path, &status) == 0 && S_ISREG(status.st_mode) &&
           is_open_to(bounds->readers, real_path, top);
}

bool bounds_allow_sharing(const struct bounds *bounds, const char *path, dev_t device, ino_t inode,
                          struct error *error)
{
    AUTO(free_pointer) char *real_path = realpath(path, NULL);
    struct stat status;
    bool is_same_file = real_path && stat(real_path, &status) == 0 && status.st_dev == device &&
                        status.st_ino == inode;
    return (is_same_file && (top_of(bounds, real_path) || is_open_to(S_IROTH, real_path, ""))) ||
           fail(error, ERROR_PRIVATE,
                "%s leads to a private file outside the model, which allow_other would show to "
                "other users; copy the model with cp -L if that is meant",
                path);
}
