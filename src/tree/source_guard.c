#include "tree/source_guard.h"

#include "base/interrupt.h"
#include "base/path.h"
#include "base/thread.h"
#include "formats/registry.h"

struct identity {
    dev_t device;
    ino_t inode;
};

static int identity_order(const void *a, const void *b)
{
    const struct identity *first = a;
    const struct identity *second = b;
    int order = ORDER(first->device, second->device);
    return order ? order : ORDER(first->inode, second->inode);
}

struct source_guard source_guard_of(struct tree *tree, const char *source)
{
    return (struct source_guard){.tree = tree, .source = source, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void source_guard_free(struct source_guard *guard)
{
    buffer_free(&guard->files);
    arena_free(&guard->arena);
}

static void add_identity(struct source_guard *guard, dev_t device, ino_t inode)
{
    struct identity identity = {.device = device, .inode = inode};
    BUFFER_PUSH(&guard->files, identity);
}

static void add_model(struct source_guard *guard, const struct model *model)
{
    for (size_t i = 0; i < model_file_count(model); i++)
        add_identity(guard, model_file(model, i)->device, model_file(model, i)->inode);
}

/* For -o all. A directory with a file in it is a model, and any other leads to models. */
static bool add_models_below(struct source_guard *guard, node_id id, struct error *error)
{
    AUTO(tree_directory_release)
    struct tree_directory *directory = tree_directory_open(guard->tree, id, error);
    struct tree_entry entry;
    for (uint64_t position = 0; directory && keep_going(error) &&
                                tree_directory_next(directory, &position, &entry, error);) {
        if (!entry.node.id)
            return true;
        if (entry.node.kind == NODE_DIRECTORY && !add_models_below(guard, entry.node.id, error))
            return false;
        if (entry.node.kind != NODE_FILE)
            continue;
        AUTO(tree_file_release)
        struct tree_file *file = tree_file_open(guard->tree, entry.node.id, error);
        if (file) {
            add_model(guard, tree_file_model(file));
            return true;
        }
        if (!error_is_permanent(error))
            return false;
    }
    return error_is_permanent(error);
}

/* The path may go on inside an archive, and may pass through links. */
static bool add_given_path(struct source_guard *guard, struct error *error)
{
    struct span source = span_of(guard->source);
    struct span part;
    const char *folder = ".";
    for (size_t at = 0; span_next_part(source, '/', &at, &part);) {
        struct stat status;
        const char *path = arena_copy(&guard->arena, span_head(source, MAX(at - 1, 1)), error);
        if (!path)
            return false;
        if (lstat(path, &status) == 0)
            add_identity(guard, status.st_dev, status.st_ino);
        if (is_directory(path))
            folder = path;
        else if (stat(path, &status) == 0)
            add_identity(guard, status.st_dev, status.st_ino);
    }
    guard->folder = path_absolute(folder, &guard->arena, error);
    return guard->folder;
}

static bool learn_source(struct source_guard *guard, struct error *error)
{
    HOLD(&guard->lock);
    if (guard->is_known)
        return true;
    const struct model *only = tree_open_model(guard->tree, 0);
    if (only)
        add_model(guard, only);
    if (!add_given_path(guard, error) || (!only && !add_models_below(guard, ROOT_NODE, error)) ||
        !buffer_ok(&guard->files, error))
        return false;
    sort_items(guard->files.data, BUFFER_COUNT(&guard->files, struct identity),
               sizeof(struct identity), identity_order);
    guard->is_known = true;
    return true;
}

static bool is_listed(const struct source_guard *guard, const struct stat *status)
{
    struct identity wanted = {.device = status->st_dev, .inode = status->st_ino};
    return guard->files.size &&
           bsearch(&wanted, guard->files.data, BUFFER_COUNT(&guard->files, struct identity),
                   sizeof wanted, identity_order);
}

/* Such as the other checkpoints of a run, and its state file. */
static bool is_unread_part(const struct source_guard *guard, const char *path)
{
    return path && path_is_within(path, guard->folder) &&
           formats_own_name(span_of(path_name(path)));
}

bool source_guard_allows(struct source_guard *guard, const struct output *output,
                         struct error *error)
{
    struct stat status;
    if (!output_exists(output, &status))
        return true;
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = output->path.data;
    const char *absolute = path_absolute_name(path, &scratch, error);
    if (!absolute || !learn_source(guard, error))
        return false;
    bool is_own = is_listed(guard, &status) || is_unread_part(guard, absolute);
    if (!is_own && S_ISLNK(status.st_mode) && stat(path, &status) == 0 &&
        !S_ISDIR(status.st_mode)) {
        AUTO(free_pointer) char *target = realpath(path, NULL);
        is_own = is_listed(guard, &status) || is_unread_part(guard, target);
    }
    return !is_own ||
           fail(error, ERROR_DENIED, "%s is one of the model's own files; copy elsewhere", path);
}
