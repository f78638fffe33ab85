/* Puts a checkpoint's files in place, so that it is there whole or not at all. */
#pragma once

#include "formats/tensorflow/checkpoint/write_bundle.h"
#include "formats/writing/target.h"

struct checkpoint_output {
    struct model_edit *edit;
    struct bundle_entry *entries; /* by key */
    size_t count;
    const struct destination *folder;
    const char *prefix;
    bool stands_alone;             /* rather than in a SavedModel */
    const struct span *old_shards; /* the names of those that it replaces */
    size_t old_shard_count;
    const char *old_index; /* the path of the one that it replaces, if there is one */
};

bool checkpoint_write(const struct checkpoint_output *files, struct error *error);
