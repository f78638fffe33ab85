/* What a collection should show at one moment: models, the folders above them, and links. */
#pragma once

#include "tree/options.h"
#include "tree/source_names.h"

enum member_kind {
    MEMBER_FOLDER,
    MEMBER_MODEL,
    MEMBER_LINK
};

struct roster_entry {
    struct span path; /* in the tree; empty for its root; ends in a NUL */
    enum member_kind kind;
    struct location location;
    struct model_version version;
    bool may_be_torn;   /* its index and shards may come from two saves */
    const char *target; /* of a link */
};

/* Starts zeroed. */
struct roster {
    struct arena arena;
    struct buffer entries; /* by path, once it is finished */
};

void roster_free(struct roster *roster);

/* The entry that is being shown under a path, or NULL. */
typedef const struct roster_entry *roster_memory(void *context, struct span path);

/* Adds every finished model below a source, and its link "latest". One that has not changed since
 * it was last seen costs no read. If a save is under way, waits a moment for it. */
bool roster_add_all(struct roster *roster, const struct named_source *source,
                    roster_memory *remembered, void *context, struct error *error);

/* Adds the folders that the paths imply, and sorts. */
bool roster_finish(struct roster *roster, struct error *error);
