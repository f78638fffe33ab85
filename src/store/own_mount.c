#include "store/own_mount.h"

#include "base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_LINKS 40 /* as the kernel has it */

static const char *own_mount;

void own_mount_set(const char *mountpoint)
{
    own_mount = mountpoint;
}

/* Extends `reached`, which has no links, by the path. Once no links are left, it goes by the names
 * alone. */
static bool walk_reaches_mount(struct buffer *reached, const char *path, int *links_left)
{
    struct span name;
    if (path[0] == '/')
        reached->size = 0;
    for (size_t at = 0; span_next_part(span_of(path), '/', &at, &name);) {
        if (!name.size || span_is(name, "."))
            continue;
        size_t folder_size = reached->size;
        if (span_is(name, "..")) {
            reached->size = span_parent(buffer_span(reached)).size;
            continue;
        }
        buffer_printf(reached, "/%.*s", (int)name.size, name.data);
        if (reached->failed || span_is(buffer_span(reached), own_mount))
            return true;
        char target[PATH_MAX];
        ssize_t size = *links_left ? readlink(buffer_text(reached), target, sizeof target - 1) : 0;
        if (size <= 0)
            continue;
        --*links_left;
        target[size] = '\0';
        reached->size = folder_size;
        if (walk_reaches_mount(reached, target, links_left))
            return true;
    }
    return false;
}

/* One call, where looking for links takes one for each name. False if in doubt. */
static bool has_no_links(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    long fd = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    return fd >= 0 ? close((int)fd) == 0 : errno == ENOENT || errno == ENOTDIR;
}

bool own_mount_is_on(const char *path)
{
    AUTO(buffer_free) struct buffer reached = {0};
    /* Only the checks before mounting use relative paths. */
    if (!own_mount || path[0] != '/' ||
        (!walk_reaches_mount(&reached, path, &(int){0}) && has_no_links(path)))
        return false;
    return walk_reaches_mount(&reached, path, &(int){MOST_LINKS});
}

bool own_mount_may_be(const char *name, unsigned char type)
{
    return own_mount &&
           (type == DT_LNK || type == DT_UNKNOWN || strcmp(name, path_name(own_mount)) == 0);
}
