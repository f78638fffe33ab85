/* Which files make up a checkpoint, told from their names. */
#pragma once

#include "base/path.h"
#include "store/store.h"

struct checkpoint_files {
    const char *prefix; /* NULL if there is no checkpoint */
    const char *table;  /* the index, or a V1 file */
    bool is_v1;
    unsigned shard_count; /* by the shards' names; 0 if no file has such a name */
};

/* The checkpoint with that prefix, or with that pattern for V1 shards. Its prefix is left NULL if
 * there is none. */
bool checkpoint_at(struct store *store, const char *prefix, struct checkpoint_files *files,
                   struct arena *arena, struct error *error);

/* Appends a struct checkpoint_files for each checkpoint that the names in a directory suggest. No
 * file is opened, so some may be unfinished or something else. */
bool checkpoints_in(const struct listing *listing, struct buffer *found, struct arena *arena,
                    struct error *error);

/* Whether the table ends in a footer, as a finished one does. Fails only if that cannot be told. */
bool checkpoint_has_footer(struct store *store, const struct checkpoint_files *files,
                           bool *has_footer, struct error *error);

/* The path of a data shard, or of a V1 shard. */
const char *checkpoint_shard_path(const struct checkpoint_files *files, unsigned shard,
                                  unsigned count, struct arena *arena, struct error *error);
