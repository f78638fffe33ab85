#include "base/own_mount.h"

#include "base/path.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

#define MOST_LINKS 40 /* as the kernel has it */

static const char *own_mount;

void own_mount_set(const char *mountpoint)
{
    own_mount = mountpoint;
}

/* Extends `reached`, which has no links, by the path. */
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
        ssize_t size = readlink(buffer_text(reached), target, sizeof target - 1);
        if (size <= 0 || --*links_left < 0)
            continue;
        target[size] = '\0';
        reached->size = folder_size;
        if (walk_reaches_mount(reached, target, links_left))
            return true;
    }
    return false;
}

bool own_mount_is_on(const char *path)
{
    AUTO(buffer_free) struct buffer reached = {0};
    /* Only the checks before mounting use relative paths. */
    return own_mount && path[0] == '/' && walk_reaches_mount(&reached, path, &(int){MOST_LINKS});
}

bool own_mount_may_be(const char *name, unsigned char type)
{
    return own_mount &&
           (type == DT_LNK || type == DT_UNKNOWN || strcmp(name, path_name(own_mount)) == 0);
}
