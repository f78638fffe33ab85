/* Keeps a copy from replacing any file of the source that it is made from. */
#pragma once

#include "output/output.h"
#include "tree/tree.h"

struct source_guard {
    struct tree *tree;
    const char *source; /* as it was given */

    /* Worked out when the first file is in the way. */
    pthread_mutex_t lock;
    bool is_known;
    struct buffer files; /* sorted identities */
    const char *folder;  /* the real one that is the source, or holds it */
    struct arena arena;
};

struct source_guard source_guard_of(struct tree *tree, const char *source);
void source_guard_free(struct source_guard *guard);

/* Fails if what has the output's name is the source's, or a link to such a file. Any thread may
 * ask. */
bool source_guard_allows(struct source_guard *guard, const struct output *output,
                         struct error *error);
