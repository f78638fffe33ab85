/* Visits what lies below a directory of the tree, each directory before its content. */
#pragma once

#include "tool/command.h"

struct walk {
    struct tree *tree;
    bool is_recursive;
    bool measures; /* whether the visitor needs sizes */
    /* Returns false to end the walk, having said why and set the outcome. */
    bool (*visit)(struct walk *walk, const struct node *node);
    void *context;
    bool needs_every_tensor; /* a directory that may lack some counts as damage */
    struct buffer path;      /* of the node, from the directory where the walk began */
    enum outcome outcome;
    struct error last_lack;
};

/* Reports what it cannot list, and goes on. Returns false if the visitor did. */
bool walk_directory(struct walk *walk, node_id id);

void walk_note(struct walk *walk, enum outcome outcome);
void walk_free(struct walk *walk);
