#include "tree/walk.h"

void tree_walk_free(struct tree_walk *walk)
{
    buffer_free(&walk->path);
}

static bool visit_entry(struct tree_walk *walk, const struct tree_directory *directory,
                        struct tree_entry *entry, struct error *error)
{
    buffer_printf(&walk->path, "%s%s", walk->path.size ? "/" : "", entry->name);
    if (!buffer_ok(&walk->path, error))
        return false;
    if (walk->measures && !tree_directory_measure(directory, &entry->node, error)) {
        walk->on_unreadable(walk->context, buffer_text(&walk->path), error);
        return true;
    }
    if (!walk->visit(walk, &entry->node, error))
        return false;
    if (walk->is_recursive && entry->node.kind == NODE_DIRECTORY)
        return tree_walk_directory(walk, entry->node.id, error);
    return true;
}

static void check_complete(struct tree_walk *walk, const struct tree_directory *directory)
{
    struct error lack;
    if (!walk->needs_every_tensor || tree_directory_require_complete(directory, &lack))
        return;
    if (strcmp(lack.message, walk->last_lack.message) != 0)
        walk->on_unreadable(walk->context, "all of the model", &lack);
    walk->last_lack = lack;
}

bool tree_walk_directory(struct tree_walk *walk, node_id id, struct error *error)
{
    struct tree_entry entry;
    size_t path_size = walk->path.size;
    AUTO(tree_directory_release)
    struct tree_directory *directory = tree_directory_open(walk->tree, id, error);
    uint64_t position = 0;
    while (directory && tree_directory_next(directory, &position, &entry, error)) {
        if (!entry.node.id) {
            check_complete(walk, directory);
            return true;
        }
        if (!visit_entry(walk, directory, &entry, error))
            return false;
        walk->path.size = path_size;
    }
    walk->on_unreadable(walk->context, path_size ? buffer_text(&walk->path) : ".", error);
    return true;
}
