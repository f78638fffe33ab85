/* Where a model lies, before it is opened. */
#pragma once

#include "store/store.h"

struct location {
    struct store *store; /* borrowed: whoever keeps a location holds its store */
    const struct format *format;
    const char *path;      /* what stands for the model: a file, a directory or a prefix */
    const char *directory; /* if the model is a directory; else NULL */
    const void *own;       /* what else the format has found out; see its copy_location */
    const char *notice;    /* which of several was chosen and why; or NULL */
    bool is_fallback;      /* the state file is damaged, or names another that is not there */
};

/* The state of a model's files, from their metadata alone. */
struct model_version {
    uint64_t all;    /* differs if any of them does */
    uint64_t index;  /* the same for the index alone */
    uint64_t shards; /* and for the shards alone */
    bool has_all_shards;
    bool shard_is_ahead;   /* one was written just now, after the index: a save may be under way */
    struct timespec mtime; /* of the index or the graph, whichever is later */
};

/* Folds a file into a hash, and returns whether it exists. If not, the status is left zeroed. */
bool version_fold(uint64_t *hash, struct store *store, const char *path, struct stat *status);
