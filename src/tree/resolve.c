#include "tree/resolve.h"

struct walk {
    struct tree *tree;
    const char *path;
    struct buffer nodes;  /* from the root to where the walk is */
    struct buffer target; /* of the last link, if that leads outside */
};

static void walk_free(struct walk *walk)
{
    buffer_free(&walk->nodes);
    buffer_free(&walk->target);
}

static struct node current(const struct walk *walk)
{
    return BUFFER_ITEMS(&walk->nodes, struct node)[BUFFER_COUNT(&walk->nodes, struct node) - 1];
}

static bool follow(struct walk *walk, struct span path, struct error *error);

/* No link in the tree leads to another, so this recurses once at most. */
static bool step(struct walk *walk, struct span name, struct error *error)
{
    struct node node = current(walk);
    if (node.kind == NODE_LINK)
        return fail(error, ERROR_WRONG_KIND,
                    "%s lies behind a link to %s, outside the model; read it there", walk->path,
                    buffer_text(&walk->target));
    if (node.kind == NODE_FILE)
        return fail(error, ERROR_WRONG_KIND, "%s: a part of that path is a file; see smtool ls",
                    walk->path);
    if (span_is(name, "..")) {
        walk->nodes.size -= node.id == ROOT_NODE ? 0 : sizeof node;
        return true;
    }
    if (!tree_lookup(walk->tree, node.id, name, &node, error))
        return false;
    if (!node.id)
        return fail(error, ERROR_NOT_FOUND, "%s: no such file in the model's tree; see smtool ls",
                    walk->path);
    if (node.kind == NODE_LINK) {
        AUTO(buffer_free) struct buffer target = {0};
        if (!tree_read_link(walk->tree, node.id, &target, error))
            return false;
        if (!span_starts_with(buffer_span(&target), "/"))
            return follow(walk, buffer_span(&target), error);
        buffer_add_span(&walk->target, buffer_span(&target));
    }
    BUFFER_PUSH(&walk->nodes, node);
    return buffer_ok(&walk->nodes, error);
}

static bool follow(struct walk *walk, struct span path, struct error *error)
{
    struct span name;
    for (size_t at = 0; span_next_part(path, '/', &at, &name);)
        if (name.size && !span_is(name, ".") && !step(walk, name, error))
            return false;
    return true;
}

bool tree_resolve(struct tree *tree, const char *path, struct node *node, struct error *error)
{
    AUTO(walk_free) struct walk walk = {tree, path};
    if (!tree_stat(tree, ROOT_NODE, node, error))
        return false;
    BUFFER_PUSH(&walk.nodes, *node);
    if (!buffer_ok(&walk.nodes, error) || !follow(&walk, span_of(path), error))
        return false;
    *node = current(&walk);
    return true;
}
