/* Keeps track of a folder, or of the archive that holds it, when it is renamed. */
#pragma once

#include "base/arena.h"

/* Starts zeroed. */
struct anchor {
    bool is_set;
    int fd;
    size_t size; /* of the start of the path that the descriptor stands for */
};

void anchor_free(struct anchor *anchor);

/* The absolute path itself while anything has that name, or if what had it is gone. Otherwise where
 * that is now. */
const char *anchor_follow(struct anchor *anchor, const char *path, struct arena *arena,
                          struct error *error);
