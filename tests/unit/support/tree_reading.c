#include "tree_reading.h"

#include "check.h"
#include "files.h"
#include "tree/resolve.h"

struct tree *tree_of(const char *model, struct error *error)
{
    static const struct tree_options defaults;
    return tree_open(&model, 1, &defaults, error);
}

static bool walk_below(struct tree *tree, const char *path, node_id id, file_visitor *visit,
                       void *context, struct error *error)
{
    AUTO(tree_directory_release)
    struct tree_directory *directory = tree_directory_open(tree, id, error);
    bool is_complete = true;
    struct tree_entry entry;
    for (uint64_t position = 0;
         directory && tree_directory_next(directory, &position, &entry, error);) {
        if (!entry.node.id)
            return is_complete;
        struct path child = path_in(path, entry.name);
        AUTO(buffer_free) struct buffer target = {0};
        if (entry.node.kind == NODE_DIRECTORY)
            is_complete &= walk_below(tree, child.text, entry.node.id, visit, context, error);
        else if (entry.node.kind == NODE_LINK)
            is_complete &= tree_read_link(tree, entry.node.id, &target, error);
        else
            visit(context, tree, child.text, entry.node.id);
    }
    return false;
}

bool tree_walk(struct tree *tree, file_visitor *visit, void *context, struct error *error)
{
    return walk_below(tree, "", ROOT_NODE, visit, context, error);
}

bool tree_read_start(struct tree *tree, node_id id, size_t most, struct buffer *content,
                     struct error *error)
{
    content->size = 0;
    AUTO(tree_file_release) struct tree_file *file = tree_file_open(tree, id, error);
    if (!file)
        return false;
    size_t size = MIN(tree_file_size(file), most);
    char *room = buffer_room(content, size);
    require(room, "no memory for %zu bytes", size);
    content->size = size;
    return !size || tree_file_read(file, 0, room, size, error);
}

struct buffer tree_content(struct tree *tree, const char *path)
{
    struct error error;
    struct node node;
    struct buffer content = {0};
    assert_succeeds(tree_resolve(tree, path, &node, &error));
    assert_succeeds(tree_read_start(tree, node.id, SIZE_MAX, &content, &error));
    assert_int_equal(content.size, node.size);
    return content;
}
