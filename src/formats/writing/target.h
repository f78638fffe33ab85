/* The place where an edit's copy goes. */
#pragma once

#include "formats/writing/writer.h"
#include "output/output.h"

struct target {
    struct destination folder; /* not open until target_open */
    const char *name;          /* within the folder */
    const char *path;          /* the two together */
    struct buffer made;        /* the path of each folder that was made on the way there */
};

/* Touches nothing. The target is closed with the edit's arena, and folders that were made for it
 * are then removed if they are empty. */
struct target *target_new(struct model_edit *edit, struct error *error);

bool target_open(struct target *target, struct arena *arena, struct error *error);

/* Fails if the path leads to a file that the edit reads. */
bool spares_inputs(const struct model_edit *edit, const char *path, struct error *error);

/* The values in a copy are as private as any file that they come from. */
mode_t withheld_by_inputs(const struct model_edit *edit);

/* For a file of the copy: the same, and fails too if a file is there and may not be replaced. */
bool may_write_file(const struct model_edit *edit, const char *path, struct error *error);

bool fail_exists(const char *path, struct error *error);

/* The last moment at which an interrupt leaves the destination as it was. */
bool commit_for(const struct model_edit *edit, struct output *output, struct error *error);
