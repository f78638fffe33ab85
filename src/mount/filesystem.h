/* What all requests share: the session's user data. */
#pragma once

#include "mount/arguments.h"
#include "tree/tree.h"

struct filesystem {
    const struct arguments *arguments;
    struct fuse_session *session;
    struct tree *tree;
    uint64_t stored_bytes; /* for df */
};
