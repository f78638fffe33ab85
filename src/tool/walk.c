#include "tool/walk.h"

void walk_note(struct walk *walk, enum outcome outcome)
{
    walk->outcome = MAX(walk->outcome, outcome);
}

void walk_free(struct walk *walk)
{
    buffer_free(&walk->path);
}

static bool visit_entry(struct walk *walk, const struct tree_directory *directory,
                        struct tree_entry *entry)
{
    struct error error;
    buffer_printf(&walk->path, "%s%s", walk->path.size ? "/" : "", entry->name);
    if (!buffer_ok(&walk->path, &error) ||
        (walk->measures && !tree_directory_measure(directory, &entry->node, &error))) {
        walk_note(walk, report_unreadable(buffer_text(&walk->path), &error));
        return !walk->path.failed;
    }
    return walk->visit(walk, &entry->node) &&
           (!walk->is_recursive || entry->node.kind != NODE_DIRECTORY ||
            walk_directory(walk, entry->node.id));
}

/* Says so once for each model. */
static void check_complete(struct walk *walk, const struct tree_directory *directory)
{
    struct error error;
    if (!walk->needs_every_tensor || tree_directory_require_complete(directory, &error))
        return;
    if (strcmp(error.message, walk->last_lack.message) != 0)
        walk_note(walk, report_unreadable("all of the model", &error));
    walk->last_lack = error;
}

bool walk_directory(struct walk *walk, node_id id)
{
    struct error error;
    struct tree_entry entry;
    size_t path_size = walk->path.size;
    AUTO(tree_directory_release)
    struct tree_directory *directory = tree_directory_open(walk->tree, id, &error);
    for (uint64_t position = 0;
         directory && tree_directory_next(directory, &position, &entry, &error);) {
        if (!entry.node.id) {
            check_complete(walk, directory);
            return true;
        }
        if (!visit_entry(walk, directory, &entry))
            return false;
        walk->path.size = path_size;
    }
    walk_note(walk, report_unreadable(path_size ? buffer_text(&walk->path) : ".", &error));
    return true;
}
