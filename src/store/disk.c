#include "store/disk.h"

#include "base/path.h"
#include "io/file.h"
#include "store/own_mount.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static void close_stream(DIR **stream)
{
    if (*stream)
        closedir(*stream);
}

/* Some network filesystems do not give types in a listing. */
static unsigned char type_of(DIR *stream, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return IFTODT(status.st_mode);
    return entry->d_type;
}

static bool is_own_mount(const char *directory, const struct dirent *entry)
{
    char path[PATH_MAX];
    return own_mount_may_be(entry->d_name, entry->d_type) &&
           snprintf(path, sizeof path, "%s/%s", directory, entry->d_name) < PATH_MAX &&
           own_mount_is_on(path);
}

bool disk_list(const char *directory, const struct bounds *shared, struct buffer *names,
               struct arena *arena, struct error *error)
{
    AUTO(close_stream) DIR *stream = opendir(directory);
    struct stat status;
    if (!stream || (shared && fstat(dirfd(stream), &status) != 0))
        return fail_errno(error, "list", directory);
    if (shared && !bounds_allow_sharing(shared, directory, status.st_dev, status.st_ino, error))
        return false;
    for (const struct dirent *entry; (errno = 0, entry = readdir(stream));) {
        struct span name = span_of(entry->d_name);
        if (span_is(name, ".") || span_is(name, "..") || is_own_mount(directory, entry))
            continue;
        struct listed_name listed = {name, type_of(stream, entry)};
        if (!arena_keep(arena, &listed.name, error))
            return false;
        BUFFER_PUSH(names, listed);
    }
    return errno ? fail_errno(error, "list", directory) : buffer_ok(names, error);
}

bool fail_not_regular(const char *path, struct error *error)
{
    return fail(error, ERROR_WRONG_KIND, "%s is not a regular file; put the real file there", path);
}

static const struct source *if_allowed(const struct source *file, const struct bounds *shared,
                                       struct error *error)
{
    return file && (!shared ||
                    bounds_allow_sharing(shared, file->path, file->device, file->inode, error))
               ? file
               : NULL;
}

const struct source *disk_open(const char *path, const struct bounds *shared, struct arena *arena,
                               struct error *error)
{
    return if_allowed(source_open(path, arena, error), shared, error);
}

/* Opens a path that has no links in it, and makes sure that none was slipped in meanwhile. */
static int open_exactly(const char *real_path)
{
    char opened[PATH_MAX];
    int fd = open(real_path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
    ssize_t size = descriptor_path(fd, opened, sizeof opened);
    if (size >= 0 && !span_is((struct span){opened, (size_t)size}, real_path)) {
        close(fd);
        errno = ENOENT;
        return -1;
    }
    return fd;
}

const struct source *disk_open_own(const char *directory, const char *name,
                                   const struct bounds *shared, const char **link,
                                   struct arena *arena, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct bounds own;
    const char *path = path_join(directory, name, &scratch, error);
    const char *real_path = path && bounds_of(&own, directory, &scratch, error)
                                ? path_join(own.directory, name, &scratch, error)
                                : NULL;
    if (!real_path)
        return NULL;
    char target[PATH_MAX] = "";
    bool is_link = readlink(real_path, target, sizeof target - 1) > 0;
    AUTO(free_pointer)
    char *resolved = is_link && !own_mount_is_on(real_path) ? realpath(real_path, NULL) : NULL;
    if (is_link && !(resolved && bounds_hold(&own, resolved))) {
        /* As it is written: resolving it could tell a reader about places that are closed to it. */
        int folder_size = target[0] == '/' ? 0 : (int)(path_name(real_path) - real_path);
        *link = arena_printf(arena, error, "%.*s%s", folder_size, real_path, target);
        return NULL;
    }
    int fd = open_exactly(is_link ? resolved : real_path);
    if (fd >= 0)
        return if_allowed(source_adopt(fd, path, arena, error), shared, error);
    error_set_errno(error, "open", path);
    return NULL;
}
