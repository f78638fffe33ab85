#include "tool/output.h"

#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static bool fail_on(const struct output *output, const char *action, struct error *error)
{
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
    if (output->temporary[0])
        unlinkat(output->directory, output->temporary, 0);
    if (output->directory >= 0)
        close(output->directory);
    buffer_free(&output->path);
}

bool output_exists(const struct output *output, struct stat *status)
{
    return fstatat(output->directory, output->name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool output_make_directory(struct output *output, struct error *error)
{
    struct stat status;
    if (mkdirat(output->directory, output->name, 0755) == 0)
        return true;
    if (errno != EEXIST)
        return fail_on(output, "make", error);
    return (output_exists(output, &status) && S_ISDIR(status.st_mode)) ||
           fail(error, ERROR_WRONG_KIND,
                "%s is a file or a link, where a directory has to go; remove it, or copy elsewhere",
                output->path.data);
}

/* A link target makes it a link. */
static bool create(struct output *output, const char *target, struct error *error)
{
    static atomic_uint counter;
    struct stat status;
    if (output_exists(output, &status) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is not a regular file; remove it, or use smtool cat", output->path.data);
    bool made;
    do {
        snprintf(output->temporary, sizeof output->temporary, ".smtool-%d-%u.part", getpid(),
                 counter++);
        if (!target)
            output->fd = openat(output->directory, output->temporary,
                                O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        made =
            target ? symlinkat(target, output->directory, output->temporary) == 0 : output->fd >= 0;
    } while (!made && errno == EEXIST);
    if (!made)
        output->temporary[0] = '\0';
    return made || fail_on(output, "create", error);
}

bool output_create_file(struct output *output, struct error *error)
{
    return create(output, NULL, error);
}

bool output_create_link(struct output *output, const char *target, struct error *error)
{
    return create(output, target, error);
}

bool output_write(struct output *output, uint64_t offset, const char *bytes, size_t size,
                  struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(output->fd, bytes + done, size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return fail_on(output, "write", error);
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool output_commit(struct output *output, struct error *error)
{
    /* NFS may report a full disk no earlier than this. */
    int closed = output->fd >= 0 ? close(output->fd) : 0;
    output->fd = -1;
    if (closed != 0 ||
        renameat(output->directory, output->temporary, output->directory, output->name) != 0)
        return fail_on(output, "write", error);
    output->temporary[0] = '\0';
    return true;
}
