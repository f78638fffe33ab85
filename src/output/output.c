#include "output/output.h"

#include "base/path.h"
#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/self/fd"

/* Some network filesystems cannot sync, and say so with EINVAL. */
static bool sync_descriptor(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL;
}

bool destination_sync(const struct destination *destination, struct error *error)
{
    AUTO(close_descriptor) int fd = openat(destination->fd, ".", O_RDONLY | O_CLOEXEC);
    /* A drop box may be written but not read. */
    return (fd < 0 ? errno == EACCES : sync_descriptor(fd)) ||
           fail_errno(error, "sync", destination->path);
}

static bool fail_on(struct output *output, const char *action, struct error *error)
{
    output->failed_to_write = true;
    return fail_errno(error, action, output->path.data);
}

bool output_begin(struct output *output, const struct destination *destination,
                  const char *relative_path, struct error *error)
{
    *output = (struct output){.directory = fcntl(destination->fd, F_DUPFD_CLOEXEC, 0),
                              .fd = -1,
                              .name = path_name(relative_path)};
    bool is_here = strcmp(destination->path, ".") == 0;
    buffer_printf(&output->path, "%s%s%s", is_here ? "" : destination->path, is_here ? "" : "/",
                  relative_path);
    if (!buffer_ok(&output->path, error))
        return false;
    for (const char *part = relative_path; output->directory >= 0 && part != output->name;) {
        char name[NAME_MAX + 1];
        size_t size = strcspn(part, "/");
        snprintf(name, sizeof name, "%.*s", (int)size, part);
        int below = openat(output->directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (below < 0)
            return fail_on(output, "write", error);
        close(output->directory);
        output->directory = below;
        part += size + 1;
    }
    return output->directory >= 0 || fail_on(output, "write", error);
}

void output_end(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    if (output->temporary[0] && unlinkat(output->directory, output->temporary, 0) != 0)
        unlinkat(output->directory, output->temporary, AT_REMOVEDIR);
    if (output->directory >= 0)
        close(output->directory);
    buffer_free(&output->path);
}

bool output_exists(const struct output *output, struct stat *status)
{
    return fstatat(output->directory, output->name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

void output_take_after(struct output *output, int directory, const char *path)
{
    if (fstatat(directory, path, &output->replaced, 0) != 0)
        output->replaced = (struct stat){0};
}

/* What replaces another is private until it has that one's owner and mode. */
static mode_t first_mode(const struct output *output, mode_t usual)
{
    return usual & (output->replaced.st_mode ? S_IRWXU : ~output->withheld);
}

/* Only root may give a file away, and some filesystems keep no modes, so this does what it can. */
static void inherit_access(const struct output *output, int fd)
{
    const struct stat *replaced = &output->replaced;
    if (!replaced->st_mode)
        return;
    bool keeps_group = fchown(fd, replaced->st_uid, replaced->st_gid) == 0 ||
                       fchown(fd, (uid_t)-1, replaced->st_gid) == 0;
    mode_t withheld = output->withheld | (keeps_group ? 0 : S_IRWXG);
    mode_t needed = S_ISDIR(replaced->st_mode) ? S_IRWXU : 0; /* to fill it */
    fchmod(fd, (replaced->st_mode & ACCESSPERMS & ~withheld) | needed);
}

static int make_directory_at(const struct output *output, const char *name)
{
    if (mkdirat(output->directory, name, first_mode(output, 0755)) != 0)
        return -1;
    if (output->replaced.st_mode) {
        AUTO(close_descriptor)
        int fd = openat(output->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        inherit_access(output, fd);
    }
    return 0;
}

bool output_make_directory(struct output *output, struct error *error)
{
    struct stat status;
    if (make_directory_at(output, output->name) == 0)
        return true;
    if (errno != EEXIST)
        return fail_on(output, "make", error);
    return (output_exists(output, &status) && S_ISDIR(status.st_mode)) ||
           fail(error, ERROR_WRONG_KIND,
                "%s is a file or a link, where a directory has to go; remove it, or copy elsewhere",
                output->path.data);
}

/* Each of these makes something under the temporary name, and returns a negative number if not. */
typedef int maker(struct output *output, const char *target);

static int make_file(struct output *output, const char *unused)
{
    return output->fd = openat(output->directory, output->temporary,
                               O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, first_mode(output, 0644));
}

static int make_link(struct output *output, const char *target)
{
    return symlinkat(target, output->directory, output->temporary);
}

static int make_hard_link(struct output *output, const char *target)
{
    return linkat(output->directory, target, output->directory, output->temporary,
                  AT_SYMLINK_FOLLOW);
}

static int make_directory(struct output *output, const char *unused)
{
    return make_directory_at(output, output->temporary);
}

static bool create(struct output *output, maker *make, const char *target, struct error *error)
{
    static atomic_uint counter;
    do {
        snprintf(output->temporary, sizeof output->temporary, ".smtool-%d-%u.part", getpid(),
                 counter++);
        if (make(output, target) >= 0)
            return true;
    } while (errno == EEXIST);
    output->temporary[0] = '\0';
    return fail_on(output, "create", error);
}

static bool is_replaceable(const struct output *output, struct error *error)
{
    struct stat status;
    return !output_exists(output, &status) || S_ISREG(status.st_mode) || S_ISLNK(status.st_mode) ||
           fail(error, ERROR_WRONG_KIND, "%s is not a regular file; remove it, or use smtool cat",
                output->path.data);
}

bool output_create_file(struct output *output, struct error *error)
{
    if (!is_replaceable(output, error))
        return false;
    if (!output->replaced.st_mode)
        output_take_after(output, output->directory, output->name);
    if (!S_ISREG(output->replaced.st_mode))
        output->replaced = (struct stat){0};
    if (access(OWN_DESCRIPTORS, X_OK) == 0)
        output->fd = openat(output->directory, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC,
                            first_mode(output, 0644));
    if (output->fd < 0 && !create(output, make_file, NULL, error))
        return false;
    inherit_access(output, output->fd);
    return true;
}

bool output_create_link(struct output *output, const char *target, struct error *error)
{
    return is_replaceable(output, error) && create(output, make_link, target, error);
}

bool output_create_directory(struct output *output, struct error *error)
{
    return create(output, make_directory, NULL, error);
}

bool output_create_hard_link(struct output *output, const char *name, struct error *error)
{
    return create(output, make_hard_link, name, error);
}

bool output_create_durable(struct output *output, struct error *error)
{
    output->is_durable = true;
    return output_create_file(output, error);
}

bool output_write(struct output *output, uint64_t offset, struct span bytes, struct error *error)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written =
            pwrite(output->fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return fail_on(output, "write", error);
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool output_sync(struct output *output, struct error *error)
{
    return sync_descriptor(output->fd) || fail_on(output, "write", error);
}

static bool commit(struct output *output, unsigned flags, struct error *error)
{
    if (!output->temporary[0]) {
        char descriptor[sizeof OWN_DESCRIPTORS + 16];
        snprintf(descriptor, sizeof descriptor, OWN_DESCRIPTORS "/%d", output->fd);
        /* A link replaces nothing, so a name that is taken needs a hidden one first. */
        if (linkat(AT_FDCWD, descriptor, output->directory, output->name, AT_SYMLINK_FOLLOW) == 0)
            return true;
        if (!output_create_hard_link(output, descriptor, error))
            return false;
    }
    /* NFS may report a full disk no earlier than this, and renames only without flags. */
    int closed = output->fd >= 0 ? close(output->fd) : 0;
    output->fd = -1;
    int here = output->directory;
    if (closed != 0 ||
        (renameat2(here, output->temporary, here, output->name, flags) != 0 &&
         (errno != EINVAL || renameat(here, output->temporary, here, output->name) != 0)))
        return fail_on(output, "write", error);
    output->temporary[0] = '\0';
    return true;
}

bool output_commit(struct output *output, struct error *error)
{
    return commit(output, 0, error);
}

bool output_commit_new(struct output *output, struct error *error)
{
    return commit(output, RENAME_NOREPLACE, error);
}
