/* The FUSE requests. Each finds a node, asks the tree, and replies once. */
#pragma once

#include "mount/arguments.h"
#include "tree/tree.h"

/* The session's user data. */
struct filesystem {
    const struct arguments *arguments;
    struct fuse_session *session;
    struct tree *tree;
    uint64_t stored_bytes; /* for df */
};

extern const struct fuse_lowlevel_ops operations;
