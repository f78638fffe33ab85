/* Which files belong to a model, for deciding how far to trust the symbolic links in it. */
#pragma once

#include "io/source.h"

struct bounds {
    const char *directory;    /* without links */
    const char *blobs;        /* of the Hugging Face cache that it lies in, or NULL */
    const char *shared_blobs; /* that all models of that cache may link on to, or NULL */
    mode_t readers;
};

bool bounds_of(struct bounds *bounds, const char *directory, struct arena *arena,
               struct error *error);

/* Whether a path without links is a file within them, and as readable as the model's directory. */
bool bounds_hold(const struct bounds *bounds, const char *real_path);

/* Those of a path that a user gave: the folder that it is, or else the one that it lies in. */
bool bounds_around(struct bounds *bounds, const char *path, struct arena *arena,
                   struct error *error);

/* For a file or folder that has been opened by that path. Fails if it is neither within the bounds
 * nor open to every user. */
bool bounds_allow_sharing(const struct bounds *bounds, const char *path, dev_t device, ino_t inode,
                          struct error *error);
