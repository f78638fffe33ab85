/* The public API: opening a model, its signatures and its tree. */
#include "api/boundary.h"
#include "tree/resolve.h"

const char *smfs_version(void)
{
    return SMFS_VERSION;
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

int smfs_each_signature_tensor(struct smfs_model *model,
                               int (*visit)(const struct smfs_signature_tensor *, void *),
                               void *context, struct smfs_error *error)
{
    const struct meta_graph *graph = model_of(model)->default_graph;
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
