#include "store/anchor.h"

#include "base/path.h"
#include "io/source.h"
#include "store/own_mount.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

void anchor_free(struct anchor *anchor)
{
    if (anchor->is_set)
        close(anchor->fd);
    anchor->is_set = false;
}

static bool anchor_set(struct anchor *anchor, const char *path)
{
    size_t file_end = path_file_end(path);
    size_t size = file_end ? file_end : strlen(path);
    AUTO(free_pointer) char *on_disk = strndup(path, size);
    int fd = on_disk ? open(on_disk, O_PATH | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    anchor_free(anchor);
    *anchor = (struct anchor){true, fd, size};
    return true;
}

const char *anchor_follow(struct anchor *anchor, const char *path, struct arena *arena,
                          struct error *error)
{
    if (own_mount_is_on(path) || anchor_set(anchor, path) || !anchor->is_set)
        return path;
    char now[PATH_MAX] = "";
    struct stat status;
    if (fstat(anchor->fd, &status) == 0 && status.st_nlink &&
        descriptor_path(anchor->fd, now, sizeof now - 1) > 0)
        return arena_printf(arena, error, "%s%s", now, path + anchor->size);
    anchor_free(anchor);
    return path;
}
