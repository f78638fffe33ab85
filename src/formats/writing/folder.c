#include "formats/writing/folder.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "output/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <unistd.h>

static void close_walk(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static FTS *open_walk(const char *path)
{
    return fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
}

/* All that is in the folder will be deleted. */
static bool check_content(struct folder_copy *copy, struct error *error)
{
    const struct model_edit *edit = copy->edit;
    const struct folder_kind *kind = copy->kind;
    const char *path = copy->target->path;
    AUTO(close_walk) FTS *walk = open_walk(path);
    if (!walk)
        return fail_errno(error, "list", path);
    bool holds_model = false;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (!keep_going(error) || !spares_inputs(edit, entry->fts_path, error))
            return false;
        errno = entry->fts_errno;
        if (errno)
            return fail_errno(error, "list", entry->fts_path);
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP)
            continue;
        const char *within = entry->fts_path + strlen(path) + 1;
        copy->replaces = true;
        holds_model |= kind->is_proof(span_of(within));
        if (!kind->is_part(edit, entry->fts_path, within, entry->fts_info == FTS_D))
            return fail(error, ERROR_WRONG_KIND,
                        "%s holds something other than %s, such as %s; move that away, "
                        "or write elsewhere",
                        path, kind->title, within);
    }
    return holds_model || !copy->replaces ||
           fail(error, ERROR_WRONG_KIND,
                "%s holds something other than %s; empty it, or write elsewhere", path,
                kind->title);
}

/* The folders on the way to the path need not exist yet. */
static bool lies_within(const char *path, const char *folder, bool *is_within, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    do
        path = path_directory(path, &scratch, error);
    while (path && !is_directory(path) && strcmp(path, ".") != 0);
    const char *absolute = path ? path_absolute(path, &scratch, error) : NULL;
    *is_within = absolute && path_is_within(absolute, folder);
    return absolute;
}

/* The copy of a folder would not show which of its files an archive has lost. */
static bool check_archive(const struct location *location, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct archive_faults faults;
    if (!store_archive_faults(location->store, location->path, &faults, &scratch, error))
        return false;
    return !faults.damage || fail_with(error, faults.damage);
}

bool folder_copy_prepare(struct folder_copy *copy, struct error *error)
{
    struct model_edit *edit = copy->edit;
    if (!check_archive(&edit->model->location, error))
        return false;
    copy->target = target_new(edit, error);
    const char *source = copy->target ? path_absolute(copy->original, &edit->arena, error) : NULL;
    bool is_within_source;
    if (!source || !lies_within(copy->target->path, source, &is_within_source, error))
        return false;
    const char *path = copy->target->path;
    struct stat status;
    if (is_within_source)
        return fail(error, ERROR_DENIED,
                    "%s lies within %s, and would become part of each later copy; write it beside "
                    "that folder",
                    path, copy->original);
    if (lstat(path, &status) != 0)
        return errno == ENOENT || fail_errno(error, "write", path);
    if (!S_ISDIR(status.st_mode))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is a file or a link, where a directory has to go; write elsewhere", path);
    if (!check_content(copy, error))
        return false;
    return !copy->replaces || edit->force || fail_exists(path, error);
}

/* Swaps a folder that has its hidden name with the one that has its real name. */
static bool exchange_folders(const struct output *output, struct error *error)
{
    if (renameat2(output->directory, output->temporary, output->directory, output->name,
                  RENAME_EXCHANGE) == 0)
        return true;
    if (errno != EINVAL)
        return fail_errno(error, "replace", output->path.data);
    return fail(error, ERROR_UNSUPPORTED,
                "the filesystem of %s cannot replace a folder in one step; remove it first, or "
                "write elsewhere",
                output->path.data);
}

/* The marks go first, so that what a kill leaves is no model. */
static void remove_folder(const struct folder_kind *kind, const char *path)
{
    AUTO(close_descriptor) int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (const char *const *name = kind->marks; *name; name++)
        unlinkat(fd, *name, 0);
    AUTO(close_walk) FTS *walk = open_walk(path);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D)
            remove(entry->fts_path);
}

/* What the original lacks, such as a new index, is as open as its folder. */
static bool choose_access(const struct folder_copy *copy, const char *within, struct output *output,
                          struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *original = path_join(copy->original, within, &scratch, error);
    const char *replaced = path_join(copy->target->path, within, &scratch, error);
    if (!original || !replaced)
        return false;
    struct stat status;
    if (store_stat(copy->edit->model->location.store, original, &status, error))
        output->withheld = closed_to(&status);
    else if (error->code != ERROR_NOT_FOUND)
        return false;
    output_take_after(output, AT_FDCWD, replaced);
    return true;
}

static bool sync_beside(const struct output *output, const struct destination *folder,
                        struct error *error)
{
    return destination_sync(&(struct destination){.fd = output->directory, .path = folder->path},
                            error);
}

bool folder_add_directory(const struct folder_copy *copy, const struct destination *folder,
                          const char *within, struct error *error)
{
    AUTO(output_end) struct output output;
    return output_begin(&output, folder, within, error) &&
           choose_access(copy, within, &output, error) && output_make_directory(&output, error) &&
           sync_beside(&output, folder, error);
}

static bool read_source(void *source, uint64_t offset, char *out, size_t size, struct error *error)
{
    return region_read(whole_of(source), offset, out, size, VERIFY_AS_READ, error);
}

bool folder_add_file(const struct folder_copy *copy, const struct destination *folder,
                     const char *within, const struct source *content, struct error *error)
{
    AUTO(output_end) struct output output;
    if (!output_begin(&output, folder, within, error) ||
        !choose_access(copy, within, &output, error))
        return false;
    output.withheld |= content->withheld; /* by an archive that it lies in */
    struct payload payload = {
        .size = content->size, .read = read_source, .context = (void *)content};
    return output_create_durable(&output, error) && output_fill(&output, &payload, NULL, error) &&
           output_sync(&output, error) && output_commit(&output, error) &&
           sync_beside(&output, folder, error);
}

bool folder_add_link(const struct destination *folder, const char *within, const char *target,
                     struct error *error)
{
    AUTO(output_end) struct output output;
    return output_begin(&output, folder, within, error) &&
           output_create_link(&output, target, error) && output_commit(&output, error) &&
           sync_beside(&output, folder, error);
}

static bool fill_hidden(const struct folder_copy *copy, const char *hidden, folder_filler *fill,
                        void *context, struct error *error)
{
    AUTO(close_descriptor) int fd = open(hidden, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct destination folder = {.fd = fd, .path = copy->target->path};
    if (fd < 0)
        return fail_errno(error, "write into", hidden);
    return fill(context, &folder, error) && keep_going(error);
}

bool folder_copy_write(struct folder_copy *copy, folder_filler *fill, void *context,
                       struct error *error)
{
    struct target *target = copy->target;
    struct arena *arena = &copy->edit->arena;
    AUTO(output_end) struct output output = NO_OUTPUT;
    if (!target_open(target, arena, error) ||
        !output_begin(&output, &target->folder, target->name, error) ||
        !choose_access(copy, ".", &output, error) || !output_create_directory(&output, error))
        return false;
    const char *hidden = path_join(target->folder.path, output.temporary, arena, error);
    bool written =
        hidden && fill_hidden(copy, hidden, fill, context, error) &&
        (copy->replaces ? exchange_folders(&output, error) : output_commit(&output, error)) &&
        destination_sync(&target->folder, error);
    if (hidden && output.temporary[0])
        remove_folder(copy->kind, hidden);
    return written;
}
