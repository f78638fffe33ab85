/* Which files belong to a model, for deciding how far to trust the symbolic links in it. */
#pragma once

#include "base/source.h"

struct bounds {
    const char *directory; /* without links */
    const char *blobs;     /* of the Hugging Face cache that it lies in, or NULL */
    mode_t readers;
};

bool bounds_of(struct bounds *bounds, const char *directory, struct arena *arena,
               struct error *error);

/* Whether a path without links is a file within them, and as readable as the model's directory. */
bool bounds_hold(const struct bounds *bounds, const char *real_path);

/* Fails if a link has led to a file that is neither the model's own nor open to every user. */
bool bounds_allow_sharing(const struct bounds *bounds, const struct source *file,
                          struct error *error);
