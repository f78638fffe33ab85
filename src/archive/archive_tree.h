/* An archive's members as unpacking would lay them out: in folders, with links, and without what
 * the Finder adds. Nothing in it leads outside. */
#pragma once

#include "archive/archive.h"
#include "io/listing.h"

struct archive_tree {
    const struct archive *archive;
    const struct tree_entry *entries; /* by path */
    size_t count;
    const struct fault *stray; /* about the first member that is left out for its name; or NULL */
};

bool archive_tree_build(struct archive_tree *tree, const struct archive *archive,
                        struct arena *arena, struct error *error);

/* Where a path in the tree leads. Starts zeroed. */
struct archive_place {
    const struct archive_member *member; /* NULL for a folder */
    struct buffer folder;                /* its path without links, each name ending in a slash */
    size_t rest; /* how many bytes at the end of the path go on inside the member */
};

/* Follows the last `size` bytes of `path`. A link at the very end is followed only if asked for. */
bool archive_tree_find(const struct archive_tree *tree, const char *path, size_t size,
                       bool follow_last, struct archive_place *place, struct error *error);

/* Appends a struct listed_name for each entry of a folder. */
bool archive_tree_list(const struct archive_tree *tree, struct span folder, struct buffer *names,
                       struct arena *arena, struct error *error);
