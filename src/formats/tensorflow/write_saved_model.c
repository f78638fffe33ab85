#include "formats/tensorflow/write_saved_model.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/write.h"
#include "formats/writing/contents.h"
#include "io/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <unistd.h>

#define VARIABLES "variables"
#define FINGERPRINT "fingerprint.pb"

static const char *const graph_names[] = {"saved_model.pb", "saved_model.pbtxt", NULL};

struct other_file {
    const char *path; /* within the model */
    bool is_directory;
};

struct saved_model_plan {
    struct model_edit *edit;
    struct target *target;
    struct checkpoint_output checkpoint;
    const struct other_file *others; /* each directory before its content */
    size_t other_count;
    bool replaces; /* another SavedModel */
};

static bool is_of_checkpoint(const char *folder, struct span name)
{
    if (!span_strip_suffix(&name, INDEX_SUFFIX) && strip_shard_suffix(&name))
        span_strip_suffix(&name, DATA_SUFFIX);
    return strcmp(folder, VARIABLES) == 0 && span_is(name, VARIABLES);
}

static bool list_others(struct model_edit *edit, const char *folder, unsigned depth,
                        struct buffer *others, struct error *error)
{
    const struct location *location = &edit->model->location;
    struct listing listing;
    const char *real = path_join(location->directory, folder, &edit->arena, error);
    if (!real || !keep_going(error) ||
        !store_list(location->store, depth ? real : location->directory, &listing, &edit->arena,
                    error))
        return false;
    if (depth > LIMIT_FOLDER_DEPTH || BUFFER_COUNT(others, struct other_file) > LIMIT_ASSETS)
        return fail(error, ERROR_LIMIT, "%s has too many files or folders; see LIMITS in smfs(1)",
                    location->directory);
    for (const struct listed_name *entry = listing.names; entry < listing.names + listing.count;
         entry++) {
        struct other_file other = {path_join(folder, entry->name.data, &edit->arena, error),
                                   listing_is_directory(&listing, entry)};
        if (!other.path)
            return false;
        if (strcmp(other.path, FINGERPRINT) == 0) {
            edit_note(edit, FINGERPRINT " is left out, since it would vouch for the old weights");
        } else if (!is_of_checkpoint(folder, entry->name)) {
            BUFFER_PUSH(others, other);
            if (other.is_directory && !list_others(edit, other.path, depth + 1, others, error))
                return false;
        }
    }
    return true;
}

static bool check_source(const struct model_edit *edit, struct error *error)
{
    const struct model *model = edit->model;
    if (strcmp(model->format_name, "saved_model") != 0 || !model->location.directory)
        return fail(error, ERROR_WRONG_KIND,
                    "%s ends in a slash, which asks for a whole SavedModel, and %s is none; give "
                    "the prefix of a checkpoint, as in %sckpt",
                    edit->destination, model->location.path, edit->destination);
    if (!edit->only_sets_values || edit->by_name)
        return fail(
            error, ERROR_UNSUPPORTED,
            "a SavedModel's graph fixes the names and types of its variables, so only --set "
            "applies; for other changes write a checkpoint, as in %sckpt",
            edit->destination);
    if (model->graph_is_damaged)
        return fail(error, ERROR_DAMAGED, "the graph of %s is damaged; " COPY_AGAIN,
                    model->location.path);
    for (size_t i = 0; model->tensors_are_constants && i < edit->set->count; i++)
        if (edit->tensors[i].is_replaced)
            return fail(error, ERROR_UNSUPPORTED,
                        "the weights of %s are constants in its graph, which cannot be rewritten; "
                        "write a checkpoint, as in %sckpt",
                        model->location.path, edit->destination);
    return true;
}

static void close_walk(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static FTS *open_walk(const char *path)
{
    return fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
}

/* --force deletes all that is in the folder, so that has to be a SavedModel, and not the source. */
static bool check_target(struct saved_model_plan *plan, struct error *error)
{
    const char *path = plan->target->path;
    struct stat status;
    bool has_graph = false;
    if (lstat(path, &status) != 0)
        return errno == ENOENT || fail_errno(error, "write", path);
    if (!S_ISDIR(status.st_mode))
        return fail(error, ERROR_WRONG_KIND,
                    "%s is a file or a link, where a directory has to go; write elsewhere", path);
    AUTO(close_walk) FTS *walk = open_walk(path);
    if (!walk)
        return fail_errno(error, "list", path);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        plan->replaces |= entry->fts_level > 0;
        has_graph |= entry->fts_level == 1 && span_among(span_of(entry->fts_name), graph_names);
        if (!keep_going(error) || !spares_inputs(plan->edit, entry->fts_path, error))
            return false;
    }
    if (plan->replaces && !has_graph)
        return fail(error, ERROR_WRONG_KIND,
                    "%s holds something other than a SavedModel; empty it, or write elsewhere",
                    path);
    return !plan->replaces || plan->edit->force || fail_exists(path, error);
}

static void *prepare(struct model_edit *edit, struct error *error)
{
    AUTO(buffer_free) struct buffer others = {0};
    struct saved_model_plan *plan = ARENA_NEW(&edit->arena, struct saved_model_plan, 1, error);
    if (!plan || !check_source(edit, error) || !(plan->target = target_new(edit, error)))
        return NULL;
    plan->edit = edit;
    if (!check_target(plan, error) || !list_others(edit, ".", 0, &others, error) ||
        (!edit->model->tensors_are_constants &&
         !checkpoint_prepare(&plan->checkpoint, edit, error)))
        return NULL;
    plan->other_count = BUFFER_COUNT(&others, struct other_file);
    plan->others = arena_adopt(&edit->arena, &others, error);
    return plan->others ? plan : NULL;
}

static bool read_source(void *source, uint64_t offset, char *out, size_t size, struct error *error)
{
    return source_read_checked(source, offset, out, size, error);
}

static bool copy_other(const struct model *model, const struct other_file *other,
                       const struct destination *folder, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(output_end) struct output output;
    if (!output_begin(&output, folder, other->path, error))
        return false;
    if (other->is_directory) {
        if (!output_make_directory(&output, error))
            return false;
    } else {
        const char *path = path_join(model->location.directory, other->path, &scratch, error);
        const struct source *source =
            path ? store_open(model->location.store, path, &scratch, error) : NULL;
        if (!source || !output_create_durable(&output, error) ||
            !output_fill(&output, &(struct payload){source->size, read_source, (void *)source},
                         NULL, error) ||
            !output_sync(&output, error) || !output_commit(&output, error))
            return false;
    }
    return destination_sync(&(struct destination){output.directory, folder->path}, error);
}

/* Either the graph, or all but the graph. */
static bool copy_others(const struct saved_model_plan *plan, bool graph,
                        const struct destination *folder, struct error *error)
{
    for (size_t i = 0; i < plan->other_count; i++)
        if (span_among(span_of(plan->others[i].path), graph_names) == graph &&
            !copy_other(plan->edit->model, &plan->others[i], folder, error))
            return false;
    return true;
}

static bool write_variables(struct saved_model_plan *plan, const struct destination *folder,
                            struct error *error)
{
    if (!plan->checkpoint.count)
        return true;
    AUTO(close_descriptor) int fd = openat(folder->fd, VARIABLES, O_PATH | O_CLOEXEC);
    struct destination variables = {fd,
                                    path_join(folder->path, VARIABLES, &plan->edit->arena, error)};
    struct checkpoint_output files = plan->checkpoint;
    files.folder = &variables;
    files.prefix = VARIABLES;
    return variables.path && checkpoint_write(&files, error);
}

/* The graph comes last, so that what a kill leaves is no SavedModel unless it is a whole one. */
static bool fill_folder(struct saved_model_plan *plan, const char *path, struct error *error)
{
    AUTO(close_descriptor) int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct destination folder = {fd, plan->target->path};
    if (fd < 0)
        return fail_errno(error, "write into", path);
    return copy_others(plan, false, &folder, error) && write_variables(plan, &folder, error) &&
           copy_others(plan, true, &folder, error) && keep_going(error);
}

/* The graph goes first, for the same reason. */
static void remove_folder(const char *path)
{
    AUTO(close_descriptor) int fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (const char *const *name = graph_names; *name; name++)
        unlinkat(fd, *name, 0);
    AUTO(close_walk) FTS *walk = open_walk(path);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info != FTS_D)
            remove(entry->fts_path);
}

static bool exchange(const struct output *output, struct error *error)
{
    if (renameat2(output->directory, output->temporary, output->directory, output->name,
                  RENAME_EXCHANGE) == 0)
        return true;
    return errno == EINVAL ? fail(error, ERROR_UNSUPPORTED,
                                  "the filesystem of %s cannot replace a folder in one step; "
                                  "remove it first, or write elsewhere",
                                  output->path.data)
                           : fail_errno(error, "replace", output->path.data);
}

static bool write_prepared(struct model_edit *edit, void *prepared, struct error *error)
{
    struct saved_model_plan *plan = prepared;
    struct target *target = plan->target;
    AUTO(output_end) struct output output = NO_OUTPUT;
    if (!target_open(target, &edit->arena, error) ||
        !output_begin(&output, &target->folder, target->name, error) ||
        !output_create_directory(&output, error))
        return false;
    const char *hidden = path_join(target->folder.path, output.temporary, &edit->arena, error);
    bool written = hidden && fill_folder(plan, hidden, error) &&
                   (plan->replaces ? exchange(&output, error) : output_commit(&output, error)) &&
                   destination_sync(&target->folder, error);
    if (hidden && output.temporary[0])
        remove_folder(hidden);
    return written;
}

const struct writer saved_model_writer = {"a SavedModel", prepare, write_prepared,
                                          .holds_graph = true};
