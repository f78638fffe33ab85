/* Where each of several paths appears in a tree. */
#pragma once

#include "catalog/discover.h"

/* A path given by the user. */
struct named_source {
    const char *path; /* absolute */
    struct store *store;
    const char *name;           /* its place in the tree */
    struct discovery discovery; /* with -o all: what was found below it last */
};

/* Names each source by the shortest tail of its path that tells it from the others. */
bool name_sources(struct named_source *sources, size_t count, struct arena *arena,
                  struct error *error);
