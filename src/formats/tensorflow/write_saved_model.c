#include "formats/tensorflow/write_saved_model.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/tensorflow/checkpoint/shard_name.h"
#include "formats/tensorflow/checkpoint/write.h"
#include "formats/tensorflow/location.h"
#include "formats/tensorflow/open.h"
#include "formats/writing/contents.h"
#include "formats/writing/folder.h"

#include <fcntl.h>
#include <unistd.h>

#define VARIABLES "variables"
#define FINGERPRINT "fingerprint.pb"

/* The names that TensorFlow loads a graph by. */
#define LOADABLE_GRAPHS WORDS("saved_model.pb", "saved_model.pbtxt")

struct other_file {
    const char *path; /* within the model */
    bool is_directory;
    const char *link; /* its absolute target, if it leads out of the model and so stays a link */
};

struct saved_model_plan {
    struct folder_copy copy;
    struct checkpoint_output checkpoint;
    const struct other_file *others; /* each directory before its content */
    size_t other_count;
};

/* Whether TensorFlow would have written it. */
static bool is_of_saved_model(const struct model_edit *edit, const char *path, const char *within,
                              bool is_folder)
{
    struct span top = span_before(span_of(within), '/');
    if (span_among(top, WORDS(ASSETS_FOLDER, EXTRA_ASSETS_FOLDER)))
        return !strstr(within, "/.git");
    if (is_folder)
        return span_among(span_of(within), WORDS("variables", "debug"));
    return is_variables_file(span_of(within)) || span_among(span_of(within), LOADABLE_GRAPHS) ||
           span_among(span_of(within), WORDS("fingerprint.pb", "keras_metadata.pb",
                                             "tfhub_module.pb", "debug/saved_model_debug_info.pb"));
}

static bool is_graph(struct span within)
{
    return span_among(within, LOADABLE_GRAPHS);
}

static const struct folder_kind saved_model_kind = {.title = "a SavedModel",
                                                    .marks = LOADABLE_GRAPHS,
                                                    .is_proof = is_graph,
                                                    .is_part = is_of_saved_model};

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

static bool check_source(const struct model_edit *edit, struct error *error)
{
    const struct model *model = edit->model;
    if (strcmp(model->format_name, "saved_model") != 0 || !model->location.directory)
        return fail(error, ERROR_WRONG_KIND,
                    "%s ends in a slash, which asks for a whole SavedModel or a folder with a "
                    "config.json, and %s is neither; give "
                    "a file's name, or the prefix of a checkpoint as in %sckpt",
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

static void *prepare(struct model_edit *edit, struct error *error)
{
    AUTO(buffer_free) struct buffer others = {0};
    struct saved_model_plan *plan = ARENA_NEW(&edit->arena, struct saved_model_plan, 1, error);
    if (!plan || !check_source(edit, error))
        return NULL;
    plan->copy = (struct folder_copy){
        .edit = edit, .kind = &saved_model_kind, .original = edit->model->location.directory};
    if (!folder_copy_prepare(&plan->copy, error) || !list_others(edit, ".", 0, &others, error) ||
        (!edit->model->tensors_are_constants &&
         !checkpoint_prepare(&plan->checkpoint, edit, error)))
        return NULL;
    plan->other_count = BUFFER_COUNT(&others, struct other_file);
    plan->others = arena_adopt(&edit->arena, &others, error);
    return plan->others ? plan : NULL;
}

static bool copy_other(const struct folder_copy *copy, const struct other_file *other,
                       const struct destination *folder, struct error *error)
{
    if (other->link)
        return folder_add_link(folder, other->path, other->link, error);
    if (other->is_directory)
        return folder_add_directory(copy, folder, other->path, error);
    AUTO(arena_free) struct arena scratch = {0};
    struct store *store = copy->edit->model->location.store;
    const char *path = path_join(copy->original, other->path, &scratch, error);
    const struct source *source = path ? store_open(store, path, &scratch, error) : NULL;
    return source && folder_add_file(copy, folder, other->path, source, error);
}

/* Either the graph, or all but the graph. */
static bool copy_others(const struct saved_model_plan *plan, bool graph,
                        const struct destination *folder, struct error *error)
{
    for (size_t i = 0; i < plan->other_count; i++)
        if (is_graph(span_of(plan->others[i].path)) == graph &&
            !copy_other(&plan->copy, &plan->others[i], folder, error))
            return false;
    return true;
}

static bool write_variables(struct saved_model_plan *plan, const struct destination *folder,
                            struct error *error)
{
    /* One without tensors is written too, since the graph's saver may ask for it. */
    if (!plan->checkpoint.edit || !tf_model_of(plan->copy.edit->model)->files->checkpoint.prefix)
        return true;
    AUTO(close_descriptor) int fd = openat(folder->fd, VARIABLES, O_PATH | O_CLOEXEC);
    struct destination variables = {
        fd, path_join(folder->path, VARIABLES, &plan->copy.edit->arena, error)};
    struct checkpoint_output files = plan->checkpoint;
    files.folder = &variables;
    files.prefix = VARIABLES;
    files.old_index = path_join(plan->copy.target->path, VARIABLES_PREFIX INDEX_SUFFIX,
                                &plan->copy.edit->arena, error);
    return variables.path && files.old_index && checkpoint_write(&files, error);
}

static bool fill_folder(void *plan, const struct destination *folder, struct error *error)
{
    return copy_others(plan, false, folder, error) && write_variables(plan, folder, error) &&
           copy_others(plan, true, folder, error);
}

static bool write_prepared(struct model_edit *edit, void *prepared, struct error *error)
{
    struct saved_model_plan *plan = prepared;
    return folder_copy_write(&plan->copy, fill_folder, plan, error);
}

const struct writer saved_model_writer = {"a SavedModel", prepare, write_prepared,
                                          .holds_graph = true};
