/* What a collection should show at one moment: models, the folders above them, and links. */
#pragma once

#include "tree/options.h"
#include "tree/snapshot_entry.h"
#include "tree/source_names.h"

/* Starts zeroed. */
struct snapshot {
    struct arena arena;
    struct buffer entries; /* by path, once it is finished */
};

void snapshot_free(struct snapshot *snapshot);

/* The entry that is being shown under a path, or NULL. */
typedef const struct snapshot_entry *snapshot_memory(void *context, struct span path);

/* Adds every finished model below a source, and its link "latest". One that has not changed since
 * it was last seen costs no read. If a save is under way, waits a moment for it. */
bool snapshot_add_all(struct snapshot *snapshot, struct named_source *source,
                      snapshot_memory *remembered, void *context, struct error *error);

/* Adds the folders that the paths imply, and sorts. */
bool snapshot_finish(struct snapshot *snapshot, struct error *error);
