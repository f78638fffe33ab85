#include "model/assets.h"

#include "base/limits.h"
#include "base/own_mount.h"
#include "base/path.h"
#include "format/sniff.h"
#include "model/bounds.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LONGEST_LFS_POINTER 200

struct walker {
    const char *directory; /* as the user named it */
    struct bounds bounds;
    struct problems *problems;
    struct arena *arena;
    struct arena scratch;
    struct buffer found;
    size_t listed;
};

static void walker_free(struct walker *walker)
{
    arena_free(&walker->scratch);
    buffer_free(&walker->found);
}

/* Opens a path that has no links in it, and makes sure that none was slipped in meanwhile. */
static int open_exactly(const char *real_path)
{
    char handle[32];
    char opened[PATH_MAX];
    int fd = open(real_path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", fd);
    ssize_t size = fd < 0 ? -1 : readlink(handle, opened, sizeof opened);
    if (size >= 0 && !span_is((struct span){opened, (size_t)size}, real_path)) {
        close(fd);
        return open("", O_RDONLY); /* fails as a missing file does */
    }
    return fd;
}

static bool open_file(struct walker *walker, struct asset *asset, const char *real_path,
                      struct error *error)
{
    const char *path = path_join(walker->directory, asset->name.data, &walker->scratch, error);
    if (!path)
        return false;
    int fd = open_exactly(real_path);
    if (fd < 0)
        error_set_errno(error, "open", path);
    else
        asset->source = source_adopt(fd, path, walker->arena, error);
    if (!asset->source)
        return problems_absorb(walker->problems, path, error) &&
               (asset->fault = arena_fault(walker->arena, error));

    struct content content = {0};
    if (asset->source->size <= LONGEST_LFS_POINTER && !sniff(asset->source, &content, error))
        return false;
    if (content.foreign.code == ERROR_LFS_POINTER)
        refuse_content(asset->source, &content, "an asset", error);
    return content.foreign.code != ERROR_LFS_POINTER ||
           problems_absorb(walker->problems, path, error);
}

static bool open_link(struct walker *walker, struct asset *asset, const char *link,
                      struct error *error)
{
    AUTO(free_pointer) char *resolved = realpath(link, NULL);
    if (resolved && bounds_hold(&walker->bounds, resolved))
        return open_file(walker, asset, resolved, error);

    /* As it is written: resolving it could tell a reader about places that are closed to it. */
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof target - 1) < 0)
        return fail_errno(error, "read the link", link);
    int folder_size = target[0] == '/' ? 0 : (int)(path_name(link) - link);
    asset->link = arena_printf(walker->arena, error, "%.*s%s", folder_size, link, target);
    return asset->link;
}

static bool visit(struct walker *walker, const char *name, unsigned char type, int depth,
                  struct error *error)
{
    const char *path = path_join(walker->bounds.directory, name, &walker->scratch, error);
    if (!path)
        return false;
    if (walker->listed > LIMIT_ASSETS || depth > LIMIT_FOLDER_DEPTH)
        return fail(error, ERROR_LIMIT,
                    "%s has more than %d assets or %d levels of them, which is past the limit; see "
                    "LIMITS in smfs(1)",
                    walker->directory, LIMIT_ASSETS, LIMIT_FOLDER_DEPTH);
    if (type == DT_REG || type == DT_LNK) {
        struct asset asset = {span_of(name)};
        if (!arena_keep(walker->arena, &asset.name, error) ||
            !(type == DT_REG ? open_file : open_link)(walker, &asset, path, error))
            return false;
        BUFFER_PUSH(&walker->found, asset);
    }
    if (type != DT_DIR)
        return true;

    struct listing listing;
    if (!listing_read(&listing, path, &walker->scratch, error))
        return problems_absorb(walker->problems, path, error);
    walker->listed += listing.count;
    for (size_t i = 0; i < listing.count; i++) {
        const char *child = path_join(name, listing.names[i].name.data, &walker->scratch, error);
        if (!child || !visit(walker, child, listing.names[i].type, depth + 1, error))
            return false;
    }
    return true;
}

static bool visit_folder(struct walker *walker, const char *name, struct error *error)
{
    const char *path = path_join(walker->bounds.directory, name, &walker->scratch, error);
    struct stat status;
    if (!path)
        return false;
    if (own_mount_is_on(path) || lstat(path, &status) != 0 || S_ISREG(status.st_mode))
        return true;
    return visit(walker, name, IFTODT(status.st_mode), 0, error) ||
           problems_absorb(walker->problems, path, error);
}

bool assets_load(struct assets *assets, const char *directory, struct problems *problems,
                 struct arena *arena, struct error *error)
{
    AUTO(walker_free)
    struct walker walker = {.directory = directory, .problems = problems, .arena = arena};
    if (!bounds_of(&walker.bounds, directory, &walker.scratch, error) ||
        !visit_folder(&walker, ASSETS_FOLDER, error) ||
        !visit_folder(&walker, EXTRA_ASSETS_FOLDER, error))
        return false;
    size_t count = BUFFER_COUNT(&walker.found, struct asset);
    sort_items(walker.found.data, count, sizeof(struct asset), span_order);
    assets->items = arena_adopt(arena, &walker.found, error);
    assets->count = assets->items ? count : 0;
    return assets->items;
}
