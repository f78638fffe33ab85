#include "formats/tensorflow/write_saved_model.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/write.h"
#include "formats/tensorflow/location.h"
#include "formats/tensorflow/replace_saved_model.h"
#include "formats/writing/contents.h"
#include "output/transfer.h"

#include <fcntl.h>
#include <unistd.h>

#define VARIABLES "variables"
#define FINGERPRINT "fingerprint.pb"

struct other_file {
    const char *path; /* within the model */
    bool is_directory;
    const char *link; /* its absolute target, if it leads out of the model and so stays a link */
};

struct saved_model_plan {
    struct model_edit *edit;
    struct target *target;
    struct checkpoint_output checkpoint;
    const struct other_file *others; /* each directory before its content */
    size_t other_count;
    bool replaces; /* another SavedModel */
};

/* The graph and the variables have been read wherever they lie. No other link is followed out. */
static bool classify(struct model_edit *edit, const struct listing *listing,
                     const struct listed_name *entry, struct other_file *other, struct error *error)
{
    const struct location *location = &edit->model->location;
    struct span path = span_of(other->path);
    bool is_followed = span_is(path, VARIABLES) || span_among(path, LOADABLE_GRAPHS) ||
                       store_is_archived(location->store, location->directory);
    if (entry->type != DT_LNK || is_followed) {
        other->is_directory = listing_is_directory(listing, entry);
        return true;
    }
    AUTO(arena_free) struct arena scratch = {0};
    const char *link = NULL;
    if (store_open_own(location->store, location->directory, other->path, &link, &scratch, error))
        return true;
    if (!link)
        return false;
    edit_note(edit, "%s stays a link to %s, which is not among the model's own files", other->path,
              link);
    other->link = arena_copy(&edit->arena, span_of(link), error);
    return other->link;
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
        struct other_file other = {path_join(folder, entry->name.data, &edit->arena, error)};
        if (!other.path)
            return false;
        if (strcmp(other.path, FINGERPRINT) == 0) {
            edit_note(edit, FINGERPRINT " is left out, since it would vouch for the old weights");
            continue;
        }
        if (is_variables_file(span_of(other.path)))
            continue;
        if (!classify(edit, &listing, entry, &other, error))
            return false;
        BUFFER_PUSH(others, other);
        bool is_linked_variables = entry->type == DT_LNK && strcmp(other.path, VARIABLES) == 0;
        if (other.is_directory && !is_linked_variables &&
            !list_others(edit, other.path, depth + 1, others, error))
            return false;
    }
    return true;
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
    return check_archive(&model->location, error);
}

static void *prepare(struct model_edit *edit, struct error *error)
{
    AUTO(buffer_free) struct buffer others = {0};
    struct saved_model_plan *plan = ARENA_NEW(&edit->arena, struct saved_model_plan, 1, error);
    if (!plan || !check_source(edit, error) || !(plan->target = target_new(edit, error)))
        return NULL;
    plan->edit = edit;
    if (!may_write_saved_model(edit, plan->target->path, &plan->replaces, error) ||
        !list_others(edit, ".", 0, &others, error) ||
        (!edit->model->tensors_are_constants &&
         !checkpoint_prepare(&plan->checkpoint, edit, error)))
        return NULL;
    plan->other_count = BUFFER_COUNT(&others, struct other_file);
    plan->others = arena_adopt(&edit->arena, &others, error);
    return plan->others ? plan : NULL;
}

static bool read_source(void *source, uint64_t offset, char *out, size_t size, struct error *error)
{
    return region_read(whole_of(source), offset, out, size, VERIFY_AS_READ, error);
}

/* A copy is closed to those whom its original is closed to, and takes after what it replaces. */
static bool choose_access(const struct saved_model_plan *plan, const char *within,
                          struct output *output, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct location *location = &plan->edit->model->location;
    const char *original = path_join(location->directory, within, &scratch, error);
    const char *replaced = path_join(plan->target->path, within, &scratch, error);
    struct stat status;
    if (!original || !replaced || !store_stat(location->store, original, &status, error))
        return false;
    output->withheld = closed_to(&status);
    output_take_after(output, AT_FDCWD, replaced);
    return true;
}

static bool copy_file(const struct location *location, const char *within, struct output *output,
                      struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = path_join(location->directory, within, &scratch, error);
    const struct source *source = path ? store_open(location->store, path, &scratch, error) : NULL;
    if (!source)
        return false;
    output->withheld |= source->withheld; /* by an archive that it lies in */
    if (!output_create_durable(output, error))
        return false;
    struct payload payload = {.size = source->size, .read = read_source, .context = (void *)source};
    return output_fill(output, &payload, NULL, error) && output_sync(output, error) &&
           output_commit(output, error);
}

static bool make_other(const struct saved_model_plan *plan, const struct other_file *other,
                       struct output *output, struct error *error)
{
    if (other->link)
        return output_create_link(output, other->link, error) && output_commit(output, error);
    if (!choose_access(plan, other->path, output, error))
        return false;
    if (other->is_directory)
        return output_make_directory(output, error);
    return copy_file(&plan->edit->model->location, other->path, output, error);
}

static bool copy_other(const struct saved_model_plan *plan, const struct other_file *other,
                       const struct destination *folder, struct error *error)
{
    AUTO(output_end) struct output output;
    if (!output_begin(&output, folder, other->path, error) ||
        !make_other(plan, other, &output, error))
        return false;
    return destination_sync(&(struct destination){output.directory, folder->path}, error);
}

/* Either the graph, or all but the graph. */
static bool copy_others(const struct saved_model_plan *plan, bool graph,
                        const struct destination *folder, struct error *error)
{
    for (size_t i = 0; i < plan->other_count; i++)
        if (span_among(span_of(plan->others[i].path), LOADABLE_GRAPHS) == graph &&
            !copy_other(plan, &plan->others[i], folder, error))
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
    files.old_index =
        path_join(plan->target->path, VARIABLES_PREFIX INDEX_SUFFIX, &plan->edit->arena, error);
    return variables.path && files.old_index && checkpoint_write(&files, error);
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

static bool write_prepared(struct model_edit *edit, void *prepared, struct error *error)
{
    struct saved_model_plan *plan = prepared;
    struct target *target = plan->target;
    AUTO(output_end) struct output output = NO_OUTPUT;
    if (!target_open(target, &edit->arena, error) ||
        !output_begin(&output, &target->folder, target->name, error) ||
        !choose_access(plan, ".", &output, error) || !output_create_directory(&output, error))
        return false;
    const char *hidden = path_join(target->folder.path, output.temporary, &edit->arena, error);
    bool written =
        hidden && fill_folder(plan, hidden, error) &&
        (plan->replaces ? exchange_folders(&output, error) : output_commit(&output, error)) &&
        destination_sync(&target->folder, error);
    if (hidden && output.temporary[0])
        remove_saved_model(hidden);
    return written;
}

const struct writer saved_model_writer = {"a SavedModel", prepare, write_prepared,
                                          .holds_graph = true};
