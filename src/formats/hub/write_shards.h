/* The weights of a copy, as one safetensors file or as shards and their index. */
#pragma once

#include "formats/hub/names.h"
#include "formats/writing/export.h"
#include "output/output.h"

struct shard {
    const char *path; /* within the copy */
    struct export_layout layout;
};

struct sharded_weights {
    struct shard *shards;
    size_t count;
    const char *index_path; /* NULL for a single file */
    struct source index;
};

/* Spreads the contents, which it puts in the order of their layers, over files in that folder of
 * the copy. A tensor that is larger than the edit's `shard_size` gets a shard to itself. */
bool shards_plan(struct sharded_weights *weights, struct model_edit *edit, struct contents contents,
                 const struct hub_library *library, const char *folder, struct error *error);
