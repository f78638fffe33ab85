#include "base/path.h"

#include "base/own_mount.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_directory(const char *path, struct arena *arena, struct error *error)
{
    size_t size = (size_t)(path_name(path) - path);
    return size ? arena_copy(arena, (struct span){path, MAX(size - 1, 1)}, error) : ".";
}

const char *path_join(const char *directory, const char *name, struct arena *arena,
                      struct error *error)
{
    if (strcmp(directory, ".") == 0 && *name)
        return arena_copy(arena, span_of(name), error);
    const char *slash = span_ends_with(span_of(directory), "/") ? "" : "/";
    return arena_printf(arena, error, "%s%s%s", directory, slash, name);
}

static const char *resolve(const char *path, bool whole, struct arena *arena, struct error *error)
{
    const char *directory = whole ? path : path_directory(path, arena, error);
    if (!directory)
        return NULL;
    AUTO(free_pointer) char *real = realpath(directory, NULL);
    if (!real) {
        error_set_errno(error, "open", path);
        return NULL;
    }
    return whole ? arena_copy(arena, span_of(real), error)
                 : path_join(real, path_name(path), arena, error);
}

const char *path_absolute(const char *path, struct arena *arena, struct error *error)
{
    return resolve(path, is_directory(path), arena, error);
}

const char *path_absolute_name(const char *path, struct arena *arena, struct error *error)
{
    struct span trimmed = span_of(path);
    while (trimmed.size > 1 && span_ends_with(trimmed, "/"))
        trimmed.size--;
    if (!(path = arena_copy(arena, trimmed, error)))
        return NULL;
    bool is_nameless = span_among(span_of(path_name(path)), (const char *[]){"", ".", "..", NULL});
    return resolve(path, is_nameless, arena, error);
}

bool path_is_within(const char *path, const char *directory)
{
    size_t size = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    return strncmp(path, directory, size) == 0 && (path[size] == '\0' || path[size] == '/');
}

bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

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

bool listing_read(struct listing *listing, const char *directory, struct arena *arena,
                  struct error *error)
{
    *listing = (struct listing){directory};
    if (own_mount_is_on(directory))
        return fail(error, ERROR_NOT_FOUND, "%s lies in this mount itself; mount somewhere else",
                    directory);
    AUTO(close_stream) DIR *stream = opendir(directory);
    if (!stream)
        return fail_errno(error, "list", directory);
    AUTO(buffer_free) struct buffer names = {0};
    for (const struct dirent *entry; (errno = 0, entry = readdir(stream));) {
        struct span name = span_of(entry->d_name);
        if (span_is(name, ".") || span_is(name, "..") || is_own_mount(directory, entry))
            continue;
        struct listed_name listed = {name, type_of(stream, entry)};
        if (!arena_keep(arena, &listed.name, error))
            return false;
        BUFFER_PUSH(&names, listed);
    }
    if (errno)
        return fail_errno(error, "list", directory);

    listing->count = BUFFER_COUNT(&names, struct listed_name);
    sort_items(names.data, listing->count, sizeof(struct listed_name), span_order);
    listing->names = arena_adopt(arena, &names, error);
    return listing->names;
}

const struct listed_name *listing_find(const struct listing *listing, struct span stem,
                                       const char *suffix)
{
    char name[NAME_MAX + 1];
    if (stem.size + strlen(suffix) > NAME_MAX)
        return NULL;
    snprintf(name, sizeof name, "%.*s%s", (int)stem.size, stem.data, suffix);
    return span_search(span_of(name), listing->names, listing->count, sizeof *listing->names);
}

bool listing_stat(const struct listing *listing, const struct listed_name *entry,
                  struct stat *status)
{
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/%s", listing->directory, entry->name.data);
    return size < PATH_MAX && stat(path, status) == 0;
}

bool listing_is_directory(const struct listing *listing, const struct listed_name *entry)
{
    struct stat status;
    if (entry->type == DT_LNK)
        return listing_stat(listing, entry, &status) && S_ISDIR(status.st_mode);
    return entry->type == DT_DIR;
}
