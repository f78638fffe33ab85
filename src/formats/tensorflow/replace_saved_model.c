#include "formats/tensorflow/replace_saved_model.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "formats/tensorflow/location.h"
#include "model/assets.h"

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

/* Whether TensorFlow would have written it, at that path within the model. */
static bool is_of_saved_model(const char *path, bool is_folder)
{
    struct span top = span_before(span_of(path), '/');
    if (span_among(top, WORDS(ASSETS_FOLDER, EXTRA_ASSETS_FOLDER)))
        return !strstr(path, "/.git");
    if (is_folder)
        return span_among(span_of(path), WORDS("variables", "debug"));
    return is_variables_file(span_of(path)) || span_among(span_of(path), LOADABLE_GRAPHS) ||
           span_among(span_of(path), WORDS("fingerprint.pb", "keras_metadata.pb", "tfhub_module.pb",
                                           "debug/saved_model_debug_info.pb"));
}

/* All that is in the folder will be deleted. */
static bool check_content(const struct model_edit *edit, const char *path, bool *replaces,
                          struct error *error)
{
    AUTO(close_walk) FTS *walk = open_walk(path);
    if (!walk)
        return fail_errno(error, "list", path);
    bool has_graph = false;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (!keep_going(error) || !spares_inputs(edit, entry->fts_path, error))
            return false;
        errno = entry->fts_errno;
        if (errno)
            return fail_errno(error, "list", entry->fts_path);
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP)
            continue;
        const char *within = entry->fts_path + strlen(path) + 1;
        *replaces = true;
        has_graph |= span_among(span_of(within), LOADABLE_GRAPHS);
        if (!is_of_saved_model(within, entry->fts_info == FTS_D))
            return fail(error, ERROR_WRONG_KIND,
                        "%s holds something other than a SavedModel, such as %s; move that away, "
                        "or write elsewhere",
                        path, within);
    }
    return has_graph || !*replaces ||
           fail(error, ERROR_WRONG_KIND,
                "%s holds something other than a SavedModel; empty it, or write elsewhere", path);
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

bool may_write_saved_model(const struct model_edit *edit, const char *path, bool *replaces,
                           struct error *error)
{
    struct stat status;
    bool is_within_source;
    if (!lies_within(path, edit->model->source, &is_within_source, error))
        return false;
    if (is_within_source)
        return fail(error, ERROR_DENIED,
                    "%s lies within %s, and would become part of each later copy; write it beside "
                    "that folder",
                    path, edit->model->location.path);
    if (lstat(path, &status) != 0)
        return errno == ENOENT || fail_errno(error, "write", path);
    if (!S_ISDIR(status.st_mode))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is a file or a link, where a directory has to go; write elsewhere", path);
    if (!check_content(edit, path, replaces, error))
        return false;
    return !*replaces || edit->force || fail_exists(path, error);
}

bool exchange_folders(const struct output *output, struct error *error)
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

void remove_saved_model(const char *path)
{
    AUTO(close_descriptor) int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (const char *const *name = LOADABLE_GRAPHS; *name; name++)
        unlinkat(fd, *name, 0);
    AUTO(close_walk) FTS *walk = open_walk(path);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D)
            remove(entry->fts_path);
}
