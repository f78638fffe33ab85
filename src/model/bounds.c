#include "model/bounds.h"

#include "base/path.h"

#define READ_BITS (S_IRUSR | S_IRGRP | S_IROTH)

bool bounds_of(struct bounds *bounds, const char *directory, struct arena *arena,
               struct error *error)
{
    struct stat status;
    if (stat(directory, &status) != 0)
        return fail_errno(error, "examine", directory);
    *bounds =
        (struct bounds){path_absolute(directory, arena, error), NULL, status.st_mode & READ_BITS};
    if (!bounds->directory)
        return false;
    /* In that cache a model is ROOT/snapshots/REVISION/..., and each file links to ROOT/blobs/HASH.
     */
    const char *snapshots = NULL;
    for (const char *at = bounds->directory; (at = strstr(at, "/snapshots/")); at++)
        snapshots = at;
    if (snapshots)
        bounds->blobs = arena_printf(arena, error, "%.*s/blobs",
                                     (int)(snapshots - bounds->directory), bounds->directory);
    return !snapshots || bounds->blobs;
}

static bool lies_within(const struct bounds *bounds, const char *real_path)
{
    return path_is_within(real_path, bounds->directory) ||
           (bounds->blobs && path_is_within(real_path, bounds->blobs));
}

bool bounds_hold(const struct bounds *bounds, const char *real_path)
{
    struct stat status;
    return lies_within(bounds, real_path) && stat(real_path, &status) == 0 &&
           S_ISREG(status.st_mode) && (status.st_mode & bounds->readers) == bounds->readers;
}

/* Cuts the path short as it goes. */
static bool is_open_to_all(char *real_path)
{
    struct stat status;
    for (mode_t needed = S_IROTH; *real_path; needed = S_IXOTH) {
        if (stat(real_path, &status) != 0 || !(status.st_mode & needed))
            return false;
        *strrchr(real_path, '/') = '\0';
    }
    return true;
}

bool bounds_allow_sharing(const struct bounds *bounds, const struct source *file,
                          struct error *error)
{
    AUTO(free_pointer) char *real_path = realpath(file->path, NULL);
    struct stat status;
    bool is_same_file = real_path && stat(real_path, &status) == 0 &&
                        status.st_dev == file->device && status.st_ino == file->inode;
    return (is_same_file && (lies_within(bounds, real_path) || is_open_to_all(real_path))) ||
           fail(error, ERROR_DENIED,
                "%s links to a private file outside the model, which allow_other would show to "
                "other users; copy the model with cp -L if that is meant",
                file->path);
}
