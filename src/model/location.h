/* Which files make up one model. */
#pragma once

#include "model/checkpoint_files.h"

#include <time.h>

#define STATE_FILE_NAME "checkpoint"
#define VARIABLES_PREFIX "variables/variables"

enum model_format {
    FORMAT_CHECKPOINT,
    FORMAT_V1_CHECKPOINT,
    FORMAT_SAVED_MODEL,
    FORMAT_HUB_MODULE,
    FORMAT_SESSION_BUNDLE,
    FORMAT_META_GRAPH,
    FORMAT_GRAPH,
};

struct location {
    enum model_format format;
    const char *path;      /* what stands for the model: a directory, a prefix or a graph's file */
    const char *directory; /* of a format that is a directory and may have assets; else NULL */
    const char *graph;     /* or NULL */
    struct checkpoint_files checkpoint;
    const char *notice; /* which of several was chosen and why; or NULL */
    bool is_fallback;   /* the state file is damaged, or names another that is not there */
};

bool location_copy(struct location *copy, const struct location *location, struct arena *arena,
                   struct error *error);

/* That checkpoint, with its .meta graph if there is one. */
bool location_of_checkpoint(struct location *location, const struct checkpoint_files *files,
                            struct arena *arena, struct error *error);

/* The SavedModel in a directory, with the graph of that name. */
bool location_of_saved_model(struct location *location, const char *directory,
                             const char *graph_name, struct arena *arena, struct error *error);

/* "saved_model.pb" or one of its relatives, if the listing has it; else NULL. */
const char *saved_model_file_in(const struct listing *listing);
bool is_saved_model_file_name(const char *name);

/* Finds the checkpoint that a state file names, beside that file or by a relative path; the prefix
 * is left NULL if it is not there. `*named` is the path as written. */
bool follow_state_file(const char *state_path, struct checkpoint_files *files, const char **named,
                       struct arena *arena, struct error *error);

/* The state of a model's files, from their metadata alone. */
struct model_version {
    uint64_t all;    /* differs if any of them does */
    uint64_t index;  /* the same for the index alone */
    uint64_t shards; /* and for the shards alone */
    bool has_all_shards;
    bool shard_is_ahead;   /* one was written just now, after the index: a save may be under way */
    struct timespec mtime; /* of the index or the graph, whichever is later */
};

bool location_version(const struct location *location, struct model_version *version,
                      struct error *error);
