/* Finds every checkpoint and SavedModel below a directory, by the names of files alone. */
#pragma once

#include "model/location.h"

struct discovered {
    struct span name; /* its path below the directory; ends in a NUL */
    struct location location;
};

struct discovery {
    int depth;           /* how many folders down to look */
    struct buffer found; /* of struct discovered */
    struct arena arena;
};

void discovery_free(struct discovery *discovery);

/* Leaves out a trainer's temporary folders. A checkpoint may still be unfinished, or no checkpoint
 * at all; see checkpoint_has_footer. A folder that cannot be listed counts as empty. */
bool discover(struct discovery *discovery, const char *directory, struct error *error);
