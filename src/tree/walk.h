/* Visits what lies below a directory of the tree, each directory before its content. */
#pragma once

#include "tree/tree.h"

struct tree_walk {
    struct tree *tree;
    bool is_recursive;
    bool measures;           /* whether the visitor needs sizes */
    bool needs_every_tensor; /* a directory that may lack some counts as unreadable */
    /* Fails to end the walk. */
    bool (*visit)(struct tree_walk *walk, const struct node *node, struct error *error);
    /* Is told of what cannot be listed or measured, which the walk then leaves out. */
    void (*on_unreadable)(void *context, const char *path, const struct error *error);
    void *context;
    struct buffer path;     /* of the node, from the directory where the walk began */
    struct error last_lack; /* of tensors, so that it is told once for each model */
};

bool tree_walk_directory(struct tree_walk *walk, node_id id, struct error *error);

void tree_walk_free(struct tree_walk *walk);
