#include "formats/writing/target.h"

#include "base/interrupt.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static void target_close(void *object)
{
    struct target *target = object;
    close_descriptor(&target->folder.fd);
    for (size_t i = BUFFER_COUNT(&target->made, const char *); i-- > 0;)
        rmdir(BUFFER_ITEMS(&target->made, const char *)[i]);
    buffer_free(&target->made);
}

struct target *target_new(struct model_edit *edit, struct error *error)
{
    struct span given = span_of(edit->destination);
    while (span_strip_suffix(&given, "/")) {
    }
    const char *path = arena_copy(&edit->arena, given, error);
    const char *folder = path ? path_directory(path, &edit->arena, error) : NULL;
    struct target *target = folder ? ARENA_NEW(&edit->arena, struct target, 1, error) : NULL;
    if (!target)
        return NULL;
    *target = (struct target){{-1, folder}, path_name(path), path};
    if (span_among(span_of(target->name), (const char *[]){"", ".", "..", NULL})) {
        error_set(error, ERROR_WRONG_KIND, "cannot write to '%s'; end it in a name for the copy",
                  edit->destination);
        return NULL;
    }
    return arena_defer(&edit->arena, target_close, target, error) ? target : NULL;
}

/* A new name lasts through a power cut only once its folder has been synced. */
static bool sync_parent(const char *path, struct arena *arena, struct error *error)
{
    const char *parent = path_directory(path, arena, error);
    AUTO(close_descriptor) int fd = parent ? open(parent, O_PATH | O_CLOEXEC) : -1;
    return parent && destination_sync(&(struct destination){fd, parent}, error);
}

bool target_open(struct target *target, struct arena *arena, struct error *error)
{
    struct span folder = span_of(target->folder.path);
    struct span part;
    for (size_t at = 0; span_next_part(folder, '/', &at, &part);) {
        const char *above = arena_copy(arena, span_head(folder, at - 1), error);
        if (!above)
            return false;
        if (!part.size || access(above, F_OK) == 0)
            continue;
        if (mkdir(above, 0755) != 0 && errno != EEXIST)
            return fail_errno(error, "make", above);
        BUFFER_PUSH(&target->made, above);
        if (!sync_parent(above, arena, error))
            return false;
    }
    target->folder.fd = open(target->folder.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return target->folder.fd >= 0 || fail_errno(error, "write into", target->folder.path);
}

bool spares_inputs(const struct model_edit *edit, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    for (size_t i = 0; i < BUFFER_COUNT(&edit->inputs, const struct model *); i++)
        if (model_reads(BUFFER_ITEMS(&edit->inputs, const struct model *)[i], &status))
            return fail(error, ERROR_DENIED,
                        "%s is one of the files that the copy is made from; write it elsewhere",
                        path);
    return true;
}

mode_t withheld_by_inputs(const struct model_edit *edit)
{
    mode_t withheld = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&edit->inputs, const struct model *); i++)
        withheld |= BUFFER_ITEMS(&edit->inputs, const struct model *)[i]->withheld;
    return withheld;
}

bool fail_exists(const char *path, struct error *error)
{
    return fail(error, ERROR_DENIED, "%s exists; replace it with --force, or write elsewhere",
                path);
}

bool may_write_file(const struct model_edit *edit, const char *path, struct error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || fail_errno(error, "write", path);
    if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return fail(error, ERROR_WRONG_KIND, "%s is not a regular file; write elsewhere", path);
    return spares_inputs(edit, path, error) && (edit->force || fail_exists(path, error));
}

bool commit_for(const struct model_edit *edit, struct output *output, struct error *error)
{
    return keep_going(error) &&
           (edit->force ? output_commit(output, error) : output_commit_new(output, error));
}
