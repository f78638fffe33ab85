/* Keeps a tree's members in step with its sources. A plain mount is a collection of one. */
#pragma once

#include "tree/members.h"

#include <stdatomic.h>

struct collection {
    struct members members;
    struct arena arena;
    struct named_source *sources;
    size_t source_count;

    pthread_mutex_t scan_lock;
    double next_scan;
    atomic_bool is_outdated; /* a member has turned out stale, so scan at the next chance */

    pthread_t watcher;
    pthread_mutex_t watch_lock;
    pthread_cond_t watch_ended;
    bool is_watching;
};

/* Without options->all, opens every model at once, and fails if one does. Close it in any case. */
bool collection_open(struct collection *collection, const char *const *paths, size_t count,
                     const struct tree_options *options, struct error *error);
void collection_close(struct collection *collection);

/* Looks at the sources again, if it follows them and it is time to. Any thread may call this. */
bool collection_refresh(struct collection *collection, struct error *error);

/* Starts a thread that notices when an idle model's files are deleted, and lets go of them. */
bool collection_watch(struct collection *collection, struct error *error);
