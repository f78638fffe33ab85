/* What the public calls share to cross between smfs.h and the rest. */
#pragma once

#include "smfs/smfs.h"
#include "tree/tree.h"

/* The public handles are the internal ones under other names. */
#define TREE(model) ((struct tree *)(model))
#define TREE_FILE(file) ((struct tree_file *)(file))

static inline const struct model *model_of(struct smfs_model *model)
{
    return tree_open_model(TREE(model), 0);
}

/* How many of `count` items from `first` on lie within `total`. */
static inline size_t clamp_to(uint64_t total, uint64_t first, size_t count)
{
    return first < total ? MIN(count, total - first) : 0;
}

/* Fills in the caller's error, unless that is NULL. Returns -1. */
int publish(const struct error *cause, struct smfs_error *error);

/* A name from a model with a NUL after it, which it need not have there. */
const char *text_of(struct span name, struct arena *scratch, struct error *error);
