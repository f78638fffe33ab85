/* The models behind a tree, and their lifetimes.
 *
 * A member is one save of one model, or a folder or link among them. It never changes: a prefix
 * that is saved again becomes a new member, under a number that has not been used before, and the
 * old one lives on until its last user has gone. Any thread may call these. */
#pragma once

#include "tree/roster.h"

#define SERIAL_BITS 25

struct member {
    struct roster_entry entry;
    uint32_t serial; /* the root's is 0 */

    /* The rest is guarded by the lock of the members. */
    struct arena arena;
    struct model *model;
    size_t holders; /* of this struct */
    size_t users;   /* of its model */
    bool is_listed;
    bool is_opening;
    bool was_closed;
    uint64_t last_use;
};

struct members {
    struct model_options options;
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

/* Makes the roster what is listed, or on failure changes nothing. For one thread at a time, which
 * is also the only one that may call members_remember. */
bool members_adopt(struct members *members, const struct roster *roster, struct error *error);
const struct roster_entry *members_remember(void *members, struct span path);

/* A member stays valid from when one of these gives it until member_release. */
struct member *member_acquire(struct members *members, uint32_t serial, struct error *error);
struct member *member_acquire_at(struct members *members, struct span path); /* or NULL */
bool members_acquire_within(struct members *members, struct span folder, struct buffer *found,
                            struct error *error);
bool members_acquire_open(struct members *members, struct buffer *found, struct error *error);

void member_release(struct members *members, struct member *member);
void members_release_all(struct members *members, struct buffer *acquired);

/* Opens the model if need be. It stays open until member_leave_model. Fails with ERROR_STALE if
 * its files have been replaced. `*is_first` says that it has not been closed and opened again. */
const struct model *member_model(struct members *members, struct member *member, bool *is_first,
                                 struct error *error);

void member_leave_model(struct members *members, struct member *member);

/* Sets `*current` if its files are still those that it was listed with. */
bool member_is_current(const struct member *member, bool *current, struct error *error);
