/* The models behind a tree, and their lifetimes. A plain mount is a collection of one.
 *
 * A member is one save of one model, or a folder or link among them. It never changes: a prefix
 * that is saved again becomes a new member, under a number that has not been used before, and the
 * old one lives on until its last user has gone. Any thread may call these. */
#pragma once

#include "tree/roster.h"

#define SERIAL_BITS 25

struct collection;

struct member {
    struct roster_entry entry;
    uint32_t serial; /* the root's is 0 */

    /* The rest belongs to the collection, and to its lock. */
    struct arena arena;
    struct model *model;
    size_t users;
    bool is_listed;
    bool is_opening;
    bool was_closed;
    uint64_t last_use;
};

/* Without options->all, opens every model at once, and fails if one does. */
struct collection *collection_open(const char *const *paths, size_t count,
                                   const struct tree_options *options, struct error *error);
void collection_close(struct collection *collection);

/* Starts a thread that notices when an idle model's files are deleted, and lets go of them. */
bool collection_watch(struct collection *collection, struct error *error);

/* A member stays valid from when one of these gives it until member_release. */
struct member *member_acquire(struct collection *collection, uint32_t serial, struct error *error);
void member_release(struct collection *collection, struct member *member);

/* Looks at the source again if it is time to. Sets `*child` to NULL if there is none. */
bool member_find_child(struct collection *collection, const struct member *folder, struct span name,
                       struct member **child, struct error *error);

/* The same for all children, whose pointers it appends. */
bool member_list_children(struct collection *collection, const struct member *folder,
                          struct buffer *children, struct error *error);

/* Opens the model if need be. It stays open until the member is released. Fails with ERROR_STALE if
 * its files have been replaced. `*is_first` says that it has not been closed and opened again. */
const struct model *member_model(struct collection *collection, struct member *member,
                                 bool *is_first, struct error *error);

/* The n-th of the models that are open now, or NULL. For use before other threads are. */
const struct model *collection_open_model(const struct collection *collection, size_t n);
