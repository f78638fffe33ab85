/* The models behind a tree, and their lifetimes.
 *
 * A member is one save of one model, or a folder or link among them. It never changes: a prefix
 * that is saved again becomes a new member, under a number that has not been used before, and the
 * old one lives on until its last user has gone. Any thread may call these. */
#pragma once

#include "tree/snapshot.h"

#include <stdatomic.h>

#define SERIAL_BITS 24

struct member {
    struct snapshot_entry entry;
    uint32_t serial; /* the root's is 0 */

    atomic_bool is_superseded; /* its files have changed in a way that its version does not show */

    /* Those of its model, which a version cannot know of. The first opening sets the count last. */
    const struct part_stamp *parts;
    atomic_size_t part_count;

    /* The rest is guarded by the lock of the members. */
    struct arena arena;
    struct model *model;
    size_t holders; /* of this struct */
    size_t users;   /* of its model */
    bool is_listed;
    bool is_opening;
    bool was_closed;
    uint64_t content; /* a hash of all that its model was opened from the first time */
    uint64_t last_use;
};

struct members {
    struct model_options options;
    struct derivation derivation;
    bool come_and_go; /* models are opened on first use, and closed when idle */

    pthread_mutex_t lock;
    pthread_cond_t opened;
    struct buffer listed; /* by path */
    struct buffer open;   /* those whose model is */
    void *by_serial;
    uint32_t next_serial;
    uint64_t use_count;
};

/* For buffers of pointers to members. */
#define MEMBERS(buffer) BUFFER_ITEMS(buffer, struct member *)
#define MEMBER_COUNT(buffer) BUFFER_COUNT(buffer, struct member *)

void members_init(struct members *members, const struct tree_options *options);
void members_free(struct members *members);

/* Makes the snapshot what is listed, or on failure changes nothing. For one thread at a time, which
 * is also the only one that may call members_remember. */
bool members_adopt(struct members *members, const struct snapshot *snapshot, struct error *error);
const struct snapshot_entry *members_remember(void *members, struct span path);

/* A member stays valid from when one of these gives it until member_release. */
struct member *member_acquire(struct members *members, uint32_t serial, struct error *error);
struct member *member_acquire_at(struct members *members, struct span path); /* or NULL */
bool members_acquire_within(struct members *members, struct span folder, struct buffer *found,
                            struct error *error);
bool members_acquire_open(struct members *members, struct buffer *found, struct error *error);

void member_release(struct members *members, struct member *member);
void members_release_all(struct members *members, struct buffer *acquired);

/* Opens the model if need be. It stays open until member_leave_model. Fails with ERROR_STALE if
 * its files have been replaced. */
const struct model *member_model(struct members *members, struct member *member,
                                 struct error *error);

void member_leave_model(struct members *members, struct member *member);

/* Goes up whenever a model is used. */
uint64_t members_use_count(struct members *members);

/* Sets `*current` if its files are still those that it was listed with. */
bool member_is_current(struct member *member, bool *current, struct error *error);
