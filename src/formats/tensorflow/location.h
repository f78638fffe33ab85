/* Which files make up one TensorFlow model. */
#pragma once

#include "formats/tensorflow/checkpoint/checkpoint_files.h"
#include "model/location.h"

#include <time.h>

#define STATE_FILE_NAME "checkpoint"
#define VARIABLES_PREFIX "variables/variables"

enum tf_kind {
    TF_CHECKPOINT,
    TF_V1_CHECKPOINT,
    TF_SAVED_MODEL,
    TF_HUB_MODULE,
    TF_SESSION_BUNDLE,
    TF_META_GRAPH,
    TF_GRAPH,
};

struct tf_location {
    enum tf_kind kind;
    const char *path;      /* what stands for the model: a directory, a prefix or a graph's file */
    const char *directory; /* of a format that is a directory and may have assets; else NULL */
    const char *graph;     /* or NULL */
    struct checkpoint_files checkpoint;
    const char *notice; /* which of several was chosen and why; or NULL */
    bool is_fallback;   /* the state file is damaged, or names another that is not there */
};

bool tf_location_copy(struct tf_location *copy, const struct tf_location *location,
                      struct arena *arena, struct error *error);

/* That checkpoint, with its .meta graph if there is one. */
bool location_of_checkpoint(struct store *store, struct tf_location *location,
                            const struct checkpoint_files *files, struct arena *arena,
                            struct error *error);

/* The SavedModel in a directory, with the graph of that name. */
bool location_of_saved_model(struct store *store, struct tf_location *location,
                             const char *directory, const char *graph_name, struct arena *arena,
                             struct error *error);

/* "saved_model.pb" or one of its relatives, if the listing has it; else NULL. */
const char *saved_model_file_in(const struct listing *listing);
bool is_saved_model_file_name(const char *name);

/* Whether a path within a SavedModel is that of its checkpoint's index or of a shard. */
bool is_variables_file(struct span path);

/* Finds the checkpoint that a state file names: below that file's folder, beside it, or by a
 * relative path. The prefix is left NULL if it is not there. `*named` is the path as written. */
bool follow_state_file(struct store *store, const char *state_path, struct checkpoint_files *files,
                       const char **named, struct arena *arena, struct error *error);

bool tf_location_version(struct store *store, const struct tf_location *location,
                         struct model_version *version, struct error *error);

/* Whether TF Serving takes the name for a version, and which. */
bool parse_serving_version(const char *name, int64_t *version);
