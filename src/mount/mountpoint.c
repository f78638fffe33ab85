#include "mount/mountpoint.h"

#include "base/path.h"
#include "formats/folder_rules.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define FUSE_SUPER_MAGIC 0x65735546

/* So that the command in a message can be pasted, whatever the path holds. */
static const char *shell_word(const char *text, struct buffer *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+,:@%";
    if (text[strspn(text, plain)] == '\0')
        return text;
    buffer_add_char(word, '\'');
    for (; *text; text++)
        buffer_add_span(word, *text == '\'' ? SPAN("'\\''") : (struct span){text, 1});
    buffer_add_char(word, '\'');
    return buffer_text(word);
}

static bool check_existing(const char *given, bool may_have_files, struct arena *arena,
                           struct error *error)
{
    AUTO(buffer_free) struct buffer word = {0};
    struct listing listing;
    struct statfs filesystem;
    struct stat own;
    struct stat above;
    if (!is_directory(given))
        return fail(error, ERROR_WRONG_KIND,
                    "the mountpoint %s is not a directory; give an empty or new one last", given);
    if (may_have_files)
        return true;
    const char *parent = path_join(given, "..", arena, error);
    AUTO(store_release) struct store *store = parent ? store_new(given, false, error) : NULL;
    if (!store || !store_list(store, given, &listing, arena, error))
        return false;
    if (statfs(given, &filesystem) == 0 && filesystem.f_type == FUSE_SUPER_MAGIC &&
        stat(given, &own) == 0 && stat(parent, &above) == 0 && own.st_dev != above.st_dev)
        return fail(
            error, ERROR_DENIED,
            "the mountpoint %s is not empty: something is mounted there; run fusermount3 -u %s",
            given, shell_word(given, &word));
    return !listing.count || fail(error, ERROR_DENIED,
                                  "the mountpoint %s is not empty; give an empty or new one last, "
                                  "or hide its files with -o nonempty",
                                  given);
}

static bool make_directories(const char *path, size_t *made, struct arena *arena,
                             struct error *error)
{
    const char *parent = path_directory(path, arena, error);
    if (!parent || (access(parent, F_OK) != 0 && errno == ENOENT && strcmp(parent, path) != 0 &&
                    !make_directories(parent, made, arena, error)))
        return false;
    if (mkdir(path, 0777) == 0)
        ++*made;
    else if (errno != EEXIST)
        return fail_errno(error, "make the mountpoint", path);
    return true;
}

static bool check_not_prefix(const char *given, struct error *error)
{
    struct error ignored;
    AUTO(store_release) struct store *store = store_new(given, false, &ignored);
    bool is_prefix = store && formats_is_prefix(store, given);
    return !is_prefix || fail(error, ERROR_DENIED,
                              "the mountpoint %s is a checkpoint prefix, and would hide it; give "
                              "an empty or new directory last",
                              given);
}

bool mountpoint_prepare(struct mountpoint *mountpoint, const char *given, bool may_have_files,
                        struct arena *arena, struct error *error)
{
    *mountpoint = (struct mountpoint){
        .path = given, .is_descriptor = span_starts_with(span_of(given), "/dev/fd/")};
    if (mountpoint->is_descriptor)
        return true;
    /* Unlike stat, this is never answered from what the kernel remembers of a dead daemon. */
    struct statfs filesystem;
    int cause = statfs(given, &filesystem) == 0 ? 0 : errno;
    if (cause == ENOTCONN || cause == ECONNABORTED) {
        AUTO(buffer_free) struct buffer word = {0};
        return fail(error, ERROR_IO,
                    "%s is a stale mount, whose daemon has gone; run: fusermount3 -u %s", given,
                    shell_word(given, &word));
    }
    struct span name = span_of(given);
    while (name.size > 1 && span_ends_with(name, "/"))
        name.size--;
    if (!(given = arena_copy(arena, name, error)) || !check_not_prefix(given, error))
        return false;
    if (cause && cause != ENOENT) {
        errno = cause;
        return fail_errno(error, "use the mountpoint", given);
    }
    if (!(cause ? make_directories(given, &mountpoint->made, arena, error)
                : check_existing(given, may_have_files, arena, error)))
        return false;
    return (mountpoint->path = path_absolute(given, arena, error));
}

bool mountpoint_keeps_clear_of(const struct mountpoint *mountpoint, const char *model,
                               struct arena *arena, struct error *error)
{
    struct error ignored; /* opening the model will say what is wrong with it */
    const char *source = mountpoint->is_descriptor ? NULL : path_absolute(model, arena, &ignored);
    return !source || !path_is_within(source, mountpoint->path) ||
           fail(error, ERROR_DENIED,
                "mounting on %s would hide %s from smfs itself; choose another mountpoint",
                mountpoint->path, model);
}

void mountpoint_remove_if_made(const struct mountpoint *mountpoint)
{
    char path[PATH_MAX];
    if (!mountpoint->made || !mountpoint->path)
        return;
    snprintf(path, sizeof path, "%s", mountpoint->path);
    for (size_t i = 0; i < mountpoint->made && rmdir(path) == 0; i++)
        *strrchr(path, '/') = '\0';
}
