#include "model/assets.h"

#include "base/limits.h"
#include "base/path.h"
#include "io/lfs.h"
#include "model/location.h"

#include <limits.h>

struct asset_walk {
    struct store *store;
    const char *directory;
    struct problems *problems;
    struct arena *arena;
    struct arena scratch;
    struct buffer found;
    size_t listed;
};

static void asset_walk_free(struct asset_walk *walk)
{
    arena_free(&walk->scratch);
    buffer_free(&walk->found);
}

static bool add_file(struct asset_walk *walk, const char *name, const char *path,
                     struct error *error)
{
    struct asset asset = {span_of(name)};
    if (!arena_keep(walk->arena, &asset.name, error))
        return false;
    asset.source =
        store_open_own(walk->store, walk->directory, name, &asset.link, walk->arena, error);
    bool is_sound = asset.link || (asset.source && refuse_lfs_pointer(asset.source, error));
    if (!is_sound && !problems_absorb(walk->problems, path, error))
        return false;
    if (!is_sound && !asset.source && !(asset.fault = arena_fault(walk->arena, error)))
        return false;
    BUFFER_PUSH(&walk->found, asset);
    return true;
}

static bool visit(struct asset_walk *walk, const char *name, unsigned char type, int depth,
                  struct error *error)
{
    const char *path = path_join(walk->directory, name, &walk->scratch, error);
    if (!path)
        return false;
    if (walk->listed > LIMIT_ASSETS || depth > LIMIT_FOLDER_DEPTH)
        return fail(error, ERROR_LIMIT,
                    "%s has more than %d assets or %d levels of them, which is past the limit; see "
                    "LIMITS in smfs(1)",
                    walk->directory, LIMIT_ASSETS, LIMIT_FOLDER_DEPTH);
    /* A link in an archive cannot be shown as one, so one to a folder there is entered. */
    bool is_folder = type == DT_DIR || (type == DT_LNK && store_is_archived(walk->store, path) &&
                                        store_is_directory(walk->store, path));
    if (!is_folder)
        return (type != DT_REG && type != DT_LNK) || add_file(walk, name, path, error);

    struct listing listing;
    if (!store_list(walk->store, path, &listing, &walk->scratch, error))
        return problems_absorb(walk->problems, path, error);
    walk->listed += listing.count;
    for (size_t i = 0; i < listing.count; i++) {
        const char *child = path_join(name, listing.names[i].name.data, &walk->scratch, error);
        if (!child || !visit(walk, child, listing.names[i].type, depth + 1, error))
            return false;
    }
    return true;
}

static bool visit_folder(struct asset_walk *walk, const struct listing *top, const char *name,
                         struct error *error)
{
    const struct listed_name *entry = listing_find(top, span_of(name), "");
    return !entry || entry->type == DT_REG || visit(walk, name, entry->type, 0, error) ||
           problems_absorb(walk->problems, walk->directory, error);
}

bool assets_load(struct assets *assets, struct store *store, const char *directory,
                 struct problems *problems, struct arena *arena, struct error *error)
{
    AUTO(asset_walk_free) struct asset_walk walk = {store, directory, problems, arena};
    struct listing top;
    if (!store_list(store, directory, &top, &walk.scratch, error))
        return problems_absorb(problems, directory, error);
    if (!visit_folder(&walk, &top, ASSETS_FOLDER, error) ||
        !visit_folder(&walk, &top, EXTRA_ASSETS_FOLDER, error))
        return false;
    size_t count = BUFFER_COUNT(&walk.found, struct asset);
    sort_items(walk.found.data, count, sizeof(struct asset), span_order);
    assets->items = arena_adopt(arena, &walk.found, error);
    assets->count = assets->items ? count : 0;
    return assets->items;
}

/* A folder's own times move when a file is added or removed. */
bool assets_fold_version(uint64_t *hash, struct store *store, const char *directory,
                         struct error *error)
{
    static const char *const names[] = {ASSETS_FOLDER, EXTRA_ASSETS_FOLDER};
    AUTO(arena_free) struct arena scratch = {0};
    for (size_t i = 0; directory && i < COUNT_OF(names); i++) {
        const char *path = path_join(directory, names[i], &scratch, error);
        if (!path)
            return false;
        version_fold(hash, store, path, &(struct stat){0});
    }
    return true;
}

bool is_plain_path(struct span path)
{
    struct span part;
    for (size_t at = 0; span_next_part(path, '/', &at, &part);)
        if (!part.size || part.size > NAME_MAX || span_is(part, ".") || span_is(part, "..") ||
            memchr(part.data, '\0', part.size))
            return false;
    return true;
}
