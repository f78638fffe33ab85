/* The public API, over the tree and its one model. */
#include "smfs/smfs.h"

#include "model/names/labels.h"
#include "tree/resolve.h"

/* The public handles are the internal ones under other names. */
#define TREE(model) ((struct tree *)(model))
#define TREE_FILE(file) ((struct tree_file *)(file))

static enum smfs_status status_of(enum error_code code)
{
    switch (code) {
    case ERROR_NOT_FOUND:
    case ERROR_AMBIGUOUS:
    case ERROR_WRONG_KIND:
        return SMFS_NOT_FOUND;
    case ERROR_UNSUPPORTED:
    case ERROR_LIMIT:
        return SMFS_UNSUPPORTED;
    case ERROR_LFS_POINTER:
    case ERROR_DAMAGED:
    case ERROR_CHECKSUM:
    case ERROR_MISSING_SHARD:
    case ERROR_SHORT_SHARD:
    case ERROR_PARTITIONS:
        return SMFS_DAMAGED;
    case ERROR_NO_MEMORY:
    case ERROR_NO_DESCRIPTORS:
        return SMFS_NO_RESOURCES;
    default:
        return SMFS_IO;
    }
}

static int publish(const struct error *cause, struct smfs_error *error)
{
    _Static_assert(sizeof error->message == sizeof cause->message, "no message is cut");
    if (error) {
        error->status = status_of(cause->code);
        stpcpy(error->message, cause->message);
    }
    return -1;
}

struct smfs_model *smfs_open(const char *path, const char *tags, unsigned flags,
                             struct smfs_error *error)
{
    struct tree_options options = {
        .model = {.tags = tags,
                  .verification = flags & SMFS_NO_VERIFY ? VERIFY_NEVER : VERIFY_SMALL_FIRST}};
    struct error cause;
    struct tree *tree = NULL;
    if (flags & ~SMFS_NO_VERIFY)
        error_set(&cause, ERROR_UNSUPPORTED,
                  "smfs_open does not know the flags %#x; update libsmfs", flags);
    else
        tree = tree_open(&path, 1, &options, &cause);
    if (!tree)
        publish(&cause, error);
    return (struct smfs_model *)tree;
}

void smfs_close(struct smfs_model *model)
{
    tree_close(TREE(model));
}

static const struct tensor_paths *paths_of(struct smfs_model *model, struct error *error)
{
    const struct tensor_set *set = model_tensors(tree_open_model(TREE(model), 0), error);
    return set ? tensor_paths(set, error) : NULL;
}

/* A name from a model need not have a NUL after it. */
static const char *text_of(struct span name, struct arena *scratch, struct error *error)
{
    return name.size ? arena_copy(scratch, name, error) : "";
}

int smfs_each_tensor(struct smfs_model *model, int (*visit)(const struct smfs_tensor *, void *),
                     void *context, struct smfs_error *error)
{
    struct error cause;
    const struct tensor_paths *paths = paths_of(model, &cause);
    const struct tensor_label *labels =
        paths ? model_labels_for_display(tree_open_model(TREE(model), 0), &cause) : NULL;
    if (!labels)
        return publish(&cause, error);
    AUTO(arena_free) struct arena scratch = {0};
    for (size_t i = 0; i < paths->count; i++, arena_reset(&scratch)) {
        const struct tensor *tensor = paths->sorted[i].tensor;
        const struct tensor_label *label = &labels[tensor_number(tensor)];
        struct dtype_name dtype = dtype_name(tensor->dtype);
        const char *name = text_of(label->name, &scratch, &cause);
        if (!name)
            return publish(&cause, error);
        struct smfs_tensor row = {paths->sorted[i].path.data,
                                  name,
                                  role_name(label->role),
                                  dtype.text,
                                  tensor->shape.rank,
                                  tensor->shape.dims,
                                  tensor->elements};
        if (visit(&row, context))
            break;
    }
    return 0;
}

static size_t clamp_to(uint64_t total, uint64_t offset, size_t size)
{
    return offset < total ? MIN(size, total - offset) : 0;
}

int64_t smfs_read_tensor(struct smfs_model *model, const char *path, void *buffer, size_t size,
                         uint64_t offset, struct smfs_error *error)
{
    struct error cause;
    const struct tensor_paths *paths = paths_of(model, &cause);
    const struct tensor_path *found =
        paths ? span_search(span_of(path), paths->sorted, paths->count, sizeof *found) : NULL;
    uint64_t total;
    if (paths && !found)
        error_set(&cause, ERROR_NOT_FOUND, "%s has no tensor %s; see smfs_each_tensor",
                  tree_open_model(TREE(model), 0)->location.path, path);
    if (!found || !tensor_size(tensor_as_stored(found->tensor), &total, &cause))
        return publish(&cause, error);
    size = clamp_to(total, offset, size);
    return tensor_read(tensor_as_stored(found->tensor), offset, buffer, size, &cause)
               ? (int64_t)size
               : publish(&cause, error);
}

int smfs_each_signature_tensor(struct smfs_model *model,
                               int (*visit)(const struct smfs_signature_tensor *, void *),
                               void *context, struct smfs_error *error)
{
    const struct meta_graph *graph = tree_open_model(TREE(model), 0)->default_graph;
    AUTO(arena_free) struct arena scratch = {0};
    struct error cause;
    for (size_t n = 0; graph && n < 2 * graph->signature_count; n++) {
        const struct signature *signature = &graph->signatures[n / 2];
        enum side side = n % 2 ? SIDE_OUTPUTS : SIDE_INPUTS;
        for (size_t i = 0; i < signature->sides[side].count; i++, arena_reset(&scratch)) {
            const struct signature_tensor *tensor = &signature->sides[side].tensors[i];
            struct dtype_name dtype = dtype_name(tensor->dtype);
            struct smfs_signature_tensor row = {
                .signature = text_of(signature->key, &scratch, &cause),
                .is_output = side == SIDE_OUTPUTS,
                .key = text_of(tensor->key, &scratch, &cause),
                .name = text_of(tensor->name, &scratch, &cause),
                .dtype = dtype.text,
                .rank = tensor->shape.rank,
                .dims = tensor->shape.dims,
            };
            if (!row.signature || !row.key || !row.name)
                return publish(&cause, error);
            if (visit(&row, context))
                return 0;
        }
    }
    return 0;
}

static bool resolve_to(struct smfs_model *model, const char *path, enum node_kind kind,
                       struct node *node, struct error *error)
{
    return tree_resolve(TREE(model), path, node, error) &&
           (node->kind == kind ||
            fail(error, ERROR_WRONG_KIND, "%s is not a %s in the model's tree; see smfs_each_entry",
                 path, kind == NODE_FILE ? "file" : "directory"));
}

int smfs_each_entry(struct smfs_model *model, const char *directory,
                    int (*visit)(const struct smfs_entry *, void *), void *context,
                    struct smfs_error *error)
{
    static const enum smfs_kind kinds[] = {
        [NODE_DIRECTORY] = SMFS_DIRECTORY, [NODE_FILE] = SMFS_FILE, [NODE_LINK] = SMFS_LINK};
    struct error cause;
    struct tree_entry entry;
    AUTO(tree_directory_release) struct tree_directory *open = NULL;
    if (resolve_to(model, directory, NODE_DIRECTORY, &entry.node, &cause))
        open = tree_directory_open(TREE(model), entry.node.id, &cause);
    for (uint64_t position = 0; open && tree_directory_next(open, &position, &entry, &cause);)
        if (!entry.node.id ||
            visit(&(struct smfs_entry){entry.name, kinds[entry.node.kind]}, context))
            return 0;
    return publish(&cause, error);
}

struct smfs_file *smfs_file_open(struct smfs_model *model, const char *path,
                                 struct smfs_error *error)
{
    struct error cause;
    struct node node;
    struct tree_file *file = resolve_to(model, path, NODE_FILE, &node, &cause)
                                 ? tree_file_open(TREE(model), node.id, &cause)
                                 : NULL;
    if (!file)
        publish(&cause, error);
    return (struct smfs_file *)file;
}

void smfs_file_close(struct smfs_file *file)
{
    if (file)
        tree_file_close(TREE_FILE(file));
}

uint64_t smfs_file_size(const struct smfs_file *file)
{
    return tree_file_size((const struct tree_file *)file);
}

int64_t smfs_file_read(struct smfs_file *file, void *buffer, size_t size, uint64_t offset,
                       struct smfs_error *error)
{
    struct error cause;
    size = clamp_to(smfs_file_size(file), offset, size);
    return tree_file_read(TREE_FILE(file), offset, buffer, size, &cause) ? (int64_t)size
                                                                         : publish(&cause, error);
}
