#include "store/store.h"

#include "archive/open_archive.h"
#include "base/path.h"
#include "base/thread.h"
#include "store/anchor.h"
#include "store/disk.h"
#include "store/own_mount.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* An archive that has become a folder. It stays open until the store ends or it is replaced. */
struct entered {
    const char *path;
    struct open_archive *archive;
};

struct store {
    atomic_size_t holders;
    const struct bounds *_Atomic shared; /* or NULL */
    const char *variant;

    pthread_mutex_t lock;
    struct arena arena;
    struct buffer entered;
    struct anchor anchor;
};

struct store *store_new(const char *given_path, bool is_shared, struct error *error)
{
    struct store *store = malloc(sizeof *store);
    if (!store) {
        (void)fail_memory(error);
        return NULL;
    }
    *store = (struct store){.holders = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!is_shared)
        return store;
    struct bounds *bounds = ARENA_NEW(&store->arena, struct bounds, 1, error);
    store->shared = bounds;
    if (bounds && bounds_around(bounds, given_path, &store->arena, error))
        return store;
    store_drop(store);
    return NULL;
}

void store_want_variant(struct store *store, const char *variant)
{
    store->variant = variant;
}

const char *store_variant(const struct store *store)
{
    return store->variant;
}

struct store *store_hold(struct store *store)
{
    if (store)
        store->holders++;
    return store;
}

void store_drop(struct store *store)
{
    if (!store || --store->holders)
        return;
    for (size_t i = 0; i < BUFFER_COUNT(&store->entered, struct entered); i++)
        open_archive_drop(BUFFER_ITEMS(&store->entered, struct entered)[i].archive);
    anchor_free(&store->anchor);
    buffer_free(&store->entered);
    arena_free(&store->arena);
    free(store);
}

void store_release(struct store **store)
{
    store_drop(*store);
}

const char *store_follow(struct store *store, const char *path, struct arena *arena,
                         struct error *error)
{
    HOLD(&store->lock);
    const char *now = anchor_follow(&store->anchor, path, arena, error);
    if (!now || !store->shared)
        return now;
    /* By its name alone: a link that has taken the folder's place must not widen them. */
    size_t file_end = path_file_end(now);
    struct span directory = file_end ? span_parent((struct span){now, file_end}) : span_of(now);
    if (!directory.size || span_is(directory, store->shared->directory))
        return now;
    struct bounds *moved = ARENA_NEW(&store->arena, struct bounds, 1, error);
    if (!moved)
        return NULL;
    *moved = *store->shared;
    if (!(moved->directory = arena_copy(&store->arena, directory, error)))
        return NULL;
    store->shared = moved;
    return now;
}

/* The lock is held. */
static struct entered *entered_at(const struct store *store, const char *path)
{
    struct entered *all = BUFFER_ITEMS(&store->entered, struct entered);
    for (size_t i = 0; i < BUFFER_COUNT(&store->entered, struct entered); i++)
        if (strcmp(all[i].path, path) == 0)
            return &all[i];
    return NULL;
}

static bool was_entered(struct store *store, const char *path)
{
    HOLD(&store->lock);
    return entered_at(store, path);
}

static bool keep_entered(struct store *store, const char *path, struct open_archive *archive,
                         struct error *error)
{
    HOLD(&store->lock);
    struct entered *entered = entered_at(store, path);
    if (!entered) {
        struct entered fresh = {arena_copy(&store->arena, span_of(path), error)};
        if (!fresh.path)
            return false;
        BUFFER_PUSH(&store->entered, fresh);
        if (!(entered = entered_at(store, path)))
            return fail_memory(error);
    }
    open_archive_drop(entered->archive);
    entered->archive = open_archive_hold(archive);
    return true;
}

/* What a path leads to. Starts zeroed. */
struct target {
    struct open_archive *archive; /* held; NULL if it is on disk, whether or not it exists */
    struct archive_place place;
    struct stat on_disk; /* of the path, or of the archive that it lies in */
    int disk_errno;      /* if that is not known */
};

static void target_free(struct target *target)
{
    open_archive_drop(target->archive);
    buffer_free(&target->place.folder);
}

/* Moves the target into the archive that it is at, whose path is `size` bytes of `path`. */
static bool enter_archive(struct store *store, const char *path, size_t size, struct target *target,
                          struct error *error)
{
    AUTO(free_pointer) char *own_path = strndup(path, size);
    const struct stat *file = &target->on_disk;
    struct open_archive *archive = NULL;
    if (!own_path)
        return fail_memory(error);
    if (target->archive)
        archive = open_archive_within(target->archive, target->place.member, own_path, error);
    else if (!store->shared ||
             bounds_allow_sharing(store->shared, own_path, file->st_dev, file->st_ino, error))
        archive = open_archive_on_disk(own_path, file, error);
    if (!archive) {
        if (error->code == ERROR_WRONG_KIND && path[size])
            error->code = ERROR_NOT_FOUND;
        return false;
    }
    open_archive_drop(target->archive);
    target->archive = archive;
    return keep_entered(store, own_path, archive, error);
}

enum last_name {
    LAST_AS_IT_IS,
    LAST_FOLLOWED, /* if it is a link */
    LAST_ENTERED,  /* that too, and if it is a file */
};

static bool resolve(struct store *store, const char *path, enum last_name last,
                    struct target *target, struct error *error)
{
    if (own_mount_is_on(path))
        return fail(error, ERROR_NOT_FOUND, "%s lies in this mount itself; mount somewhere else",
                    path);
    size_t size = strlen(path);
    bool enters_last = last == LAST_ENTERED || was_entered(store, path);
    size_t file_end = path_look_up(path, &target->on_disk, &target->disk_errno);
    while (file_end && (file_end < size || enters_last)) {
        if (!enter_archive(store, path, file_end, target, error) ||
            !archive_tree_find(&target->archive->tree, path, size - file_end, last != LAST_AS_IT_IS,
                               &target->place, error))
            return false;
        const struct archive_member *member = target->place.member;
        if (member && member->type != DT_REG && target->place.rest)
            return fail_not_regular(path, error);
        file_end = member && member->type == DT_REG ? size - target->place.rest : 0;
    }
    return true;
}

static bool stat_target(const struct target *target, const char *path, struct stat *status,
                        struct error *error)
{
    if (!target->archive) {
        *status = target->on_disk;
        errno = target->disk_errno;
        return !errno || fail_errno(error, "open", path);
    }
    const struct archive_member *member = target->place.member;
    *status = target->archive->file;
    status->st_mode = (status->st_mode & ALLPERMS) | DTTOIF(member ? member->type : DT_DIR);
    if (!member)
        return true;
    status->st_size = (off_t)member->size;
    for (const struct open_archive *level = target->archive; level; level = level->outer) {
        status->st_ino = span_hash(member->name, status->st_ino);
        member = level->member;
    }
    return true;
}

bool store_enter(struct store *store, const char *path, struct error *error)
{
    AUTO(target_free) struct target target = {0};
    struct stat status;
    return resolve(store, path, LAST_ENTERED, &target, error) &&
           stat_target(&target, path, &status, error) &&
           (S_ISDIR(status.st_mode) || fail_not_regular(path, error));
}

bool store_stat(struct store *store, const char *path, struct stat *status, struct error *error)
{
    AUTO(target_free) struct target target = {0};
    return resolve(store, path, LAST_FOLLOWED, &target, error) &&
           stat_target(&target, path, status, error);
}

static unsigned char type_at(struct store *store, const char *path)
{
    struct stat status;
    struct error ignored;
    return store_stat(store, path, &status, &ignored) ? IFTODT(status.st_mode) : DT_UNKNOWN;
}

bool store_is_directory(struct store *store, const char *path)
{
    return type_at(store, path) == DT_DIR;
}

bool store_is_archived(struct store *store, const char *path)
{
    size_t file_end = path_file_end(path);
    return file_end && (path[file_end] || was_entered(store, path));
}

bool store_has(struct store *store, const char *path)
{
    AUTO(target_free) struct target target = {0};
    struct stat status;
    struct error ignored;
    return resolve(store, path, LAST_AS_IT_IS, &target, &ignored) &&
           (target.archive || !target.disk_errno || lstat(path, &status) == 0);
}

static void blame_link(const char *path, struct error *error)
{
    char target[512] = "";
    if (error->code == ERROR_NOT_FOUND && readlink(path, target, sizeof target - 1) > 0)
        error_set(
            error, ERROR_DAMAGED,
            "%s is a link to %s, which is missing; fetch that file, or copy the model with cp -L",
            path, target);
}

const struct source *store_open(struct store *store, const char *path, struct arena *arena,
                                struct error *error)
{
    AUTO(target_free) struct target target = {0};
    if (!resolve(store, path, LAST_FOLLOWED, &target, error))
        return NULL;
    struct stat status;
    if (!stat_target(&target, path, &status, error)) {
        blame_link(path, error);
        return NULL;
    }
    /* Merely opening a FIFO would wake its writer. */
    if (!S_ISREG(status.st_mode)) {
        fail_not_regular(path, error);
        return NULL;
    }
    if (!target.archive)
        return disk_open(path, store->shared, arena, error);
    const struct archive_member *member = target.place.member;
    const char *kept = arena_copy(arena, span_of(path), error);
    return kept && arena_defer(arena, open_archive_drop, open_archive_hold(target.archive), error)
               ? archive_open_as(target.archive->tree.archive, member, kept, arena, error)
               : NULL;
}

const struct source *store_open_own(struct store *store, const char *directory, const char *name,
                                    const char **link, struct arena *arena, struct error *error)
{
    if (!store_is_archived(store, directory))
        return disk_open_own(directory, name, store->shared, link, arena, error);
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = path_join(directory, name, &scratch, error);
    return path ? store_open(store, path, arena, error) : NULL;
}

bool store_list(struct store *store, const char *directory, struct listing *listing,
                struct arena *arena, struct error *error)
{
    AUTO(target_free) struct target target = {0};
    AUTO(buffer_free) struct buffer names = {0};
    *listing = (struct listing){store, directory};
    if (!resolve(store, directory, LAST_FOLLOWED, &target, error))
        return false;
    if (target.place.member)
        return fail(error, ERROR_NOT_FOUND, "%s is not a directory; check the path", directory);
    if (!(target.archive
              ? archive_tree_list(&target.archive->tree, buffer_span(&target.place.folder), &names,
                                  arena, error)
              : disk_list(directory, store->shared, &names, arena, error)))
        return false;
    listing->count = BUFFER_COUNT(&names, struct listed_name);
    sort_items(names.data, listing->count, sizeof(struct listed_name), span_order);
    listing->names = arena_adopt(arena, &names, error);
    return listing->names;
}

static unsigned char type_behind(const struct listing *listing, const struct listed_name *entry)
{
    char path[PATH_MAX];
    if (entry->type != DT_LNK)
        return entry->type;
    return snprintf(path, sizeof path, "%s/%s", listing->directory, entry->name.data) < PATH_MAX
               ? type_at(listing->store, path)
               : DT_UNKNOWN;
}

bool listing_is_directory(const struct listing *listing, const struct listed_name *entry)
{
    return type_behind(listing, entry) == DT_DIR;
}

bool listing_is_file(const struct listing *listing, const struct listed_name *entry)
{
    return type_behind(listing, entry) == DT_REG;
}

bool store_archive_faults(struct store *store, const char *path, struct archive_faults *faults,
                          struct arena *arena, struct error *error)
{
    /* The path need not exist: it may be only the start of some files' names. */
    AUTO(target_free) struct target target = {0};
    *faults = (struct archive_faults){0};
    if (!resolve(store, path, LAST_FOLLOWED, &target, error) && !error_is_permanent(error))
        return false;
    /* Damage to an outer one explains that of an inner one. */
    for (const struct open_archive *level = target.archive; level; level = level->outer) {
        if (level->tree.archive->fault)
            faults->damage = level->tree.archive->fault;
        if (level->tree.stray)
            faults->stray_name = level->tree.stray;
    }
    return !target.archive ||
           arena_defer(arena, open_archive_drop, open_archive_hold(target.archive), error);
}
