/* The hub's cache. In models--ORG--NAME, refs/main names a commit, and the files of
 * snapshots/COMMIT are links into blobs. */
#pragma once

#include "formats/folder_rules.h"

/* By what it holds, since people rename what they copy out of the cache. */
bool is_cache_entry(const struct listing *folder);

/* Whether a folder of that name holds the blobs of an entry, or those that all entries share. */
bool is_cache_storage(const struct listing *above, struct span name);

/* A `claim` that leaves the choice to the snapshot that refs/main names. */
bool claim_snapshot(const struct listing *entry, struct claim *claim, struct arena *arena,
                    struct error *error);
