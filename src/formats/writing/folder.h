/* A copy that is a folder. It is filled under a hidden name, and takes the place of an old one in
 * one step. */
#pragma once

#include "formats/writing/target.h"

struct folder_kind {
    const char *title;        /* "a SavedModel" */
    const char *const *marks; /* the names of the files that a loader looks for first */
    /* Whether a file at that path within a folder shows that it holds such a model. */
    bool (*is_proof)(struct span within);
    /* Whether --force may delete what lies at `path`, which is `within` the old folder. */
    bool (*is_part)(const struct model_edit *edit, const char *path, const char *within,
                    bool is_folder);
};

/* Set the first three and zero the rest. */
struct folder_copy {
    struct model_edit *edit;
    const struct folder_kind *kind;
    const char *original; /* the model's folder, in its store */
    struct target *target;
    bool replaces; /* another of its kind */
};

/* Writes nothing. Fails if the edit may not write a folder at its destination. */
bool folder_copy_prepare(struct folder_copy *copy, struct error *error);

/* It is to write the marks last, so that what a kill leaves is no model unless it is a whole one.
 */
typedef bool folder_filler(void *context, const struct destination *folder, struct error *error);

bool folder_copy_write(struct folder_copy *copy, folder_filler *fill, void *context,
                       struct error *error);

/* Each of these makes the counterpart of what lies at that path within the original. It is closed
 * to those whom that is closed to, and takes after what it replaces. */
bool folder_add_directory(const struct folder_copy *copy, const struct destination *folder,
                          const char *within, struct error *error);
bool folder_add_file(const struct folder_copy *copy, const struct destination *folder,
                     const char *within, const struct source *content, struct error *error);

bool folder_add_link(const struct destination *folder, const char *within, const char *target,
                     struct error *error);
