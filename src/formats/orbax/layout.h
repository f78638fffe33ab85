/* Tells Orbax's folders by the names in them. A run holds steps, a step holds items, and an item
 * holds one tree of arrays. An item may also stand alone, or in the place of a step. */
#pragma once

#include "store/store.h"

#define STEP_METADATA_FILE "_CHECKPOINT_METADATA"
#define TREE_METADATA_FILE "_METADATA"
#define MANIFEST_FILE "manifest.ocdbt"
#define STRINGS_FILE "_strings.json"
#define AGGREGATE_FILE "checkpoint"
#define COMMIT_FILE "commit_success.txt"
#define ARRAY_METADATA_FOLDER "array_metadatas"
#define PROCESS_FOLDER_PREFIX "ocdbt.process_"
#define FIRST_PROCESS_FOLDER "ocdbt.process_0"

/* What the file of an item of JSON may be called. Ends in NULL. */
extern const char *const json_item_files[];

/* Lists a folder within another. A file, or what cannot be listed, counts as empty, so this fails
 * only for a cause that lies outside the files. */
bool list_within(const struct listing *folder, const struct listed_name *entry,
                 struct listing *inner, struct arena *arena, struct error *error);

/* Whether it is "." or "..". */
bool is_relative_name(struct span name);

/* Also for a path that ends in a relative name or a slash. */
const char *folder_above(const char *folder, struct arena *arena, struct error *error);

/* Whether only an item has something of that name. */
bool is_item_marker(struct span name);

bool is_item(const struct listing *folder);

/* Whether it is an item or a step. */
bool is_save(const struct listing *folder);

/* Whether a folder has the name that it has while it is written. */
bool is_temporary_name(struct span name);

/* Whether Orbax has yet to finish a save, or was stopped before it could. */
bool is_unfinished(struct store *store, const char *path);

struct numbered_name {
    struct span prefix; /* with its underscore */
    uint64_t number;
};

/* For "100", "00000100" or "checkpoint_100", also as a temporary name. */
bool split_step_name(struct span name, struct numbered_name *step);
