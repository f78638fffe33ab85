/* Copies a file or a directory out of a tree, several files at a time. */
#pragma once

#include "analysis/progress.h"
#include "tree/tree.h"

/* Its functions may be called from several threads at once. */
struct copy_observer {
    /* The file or directory is left out, and the copy goes on. */
    void (*on_unreadable)(void *context, const char *path, const struct error *error);
    /* A line that tells what a copied export does not hold. */
    void (*on_loss)(void *context, struct span line);
    void *context;
    struct work_done *work;
};

struct copy_request {
    const char *source;      /* that the tree was opened from; none of its files is replaced */
    const char *path;        /* in the tree */
    const char *destination; /* as with cp -r: a directory to copy into, or else the copy's name */
};

/* Fails if the path is not there, if writing fails, or if it is interrupted. */
bool tree_copy(struct tree *tree, const struct copy_request *request,
               const struct copy_observer *observer, struct error *error);
