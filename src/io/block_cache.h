/* Blocks that are costly to make, such as decompressed ones, under one budget for the whole
 * process. Those that were used longest ago go first. Any thread may call these. */
#pragma once

#include "base/error.h"

#include <sys/queue.h>

/* Only blocks that are in use, and the last two of each group, can take the cache past this. */
#define BLOCK_BUDGET (512 * MIB)

/* How much a way of reading comes back to. Keeping more would only take memory, so a new block
 * trims its group to this even if the budget has room. Zero sets no bound. */
struct working_set {
    size_t bytes;
    size_t blocks;
};

/* Blocks that make room for one another. Starts zeroed, and belongs to the cache from then on. */
struct block_group {
    TAILQ_HEAD(, block) blocks; /* oldest first */
    size_t count;
    size_t bytes;
};

struct block {
    const void *owner;
    uint64_t number;
    struct buffer bytes;

    /* The rest belongs to the cache. */
    struct block_group *group;
    size_t size;
    size_t users;
    bool is_filled;
    bool is_spent;
    LIST_ENTRY(block) in_bucket;
    TAILQ_ENTRY(block) in_group;
    TAILQ_ENTRY(block) in_cache;
};

struct block_request {
    struct block_group *group;
    struct working_set working_set;
    const void *owner;
    uint64_t number; /* tells the blocks of an owner apart */
    size_t size;     /* of its bytes, once it is filled */
};

/* Fills the block's buffer, which is empty but may have room already. No lock is held, so it may
 * get blocks of other owners. */
typedef bool block_filler(void *context, struct block *block, struct error *error);

/* Returns the block, which stays until it is released. If it is not at hand, one thread fills it
 * while others wait. A failure is not remembered: the next thread tries again. */
struct block *block_get(const struct block_request *request, block_filler *fill, void *context,
                        struct error *error);

/* Whether block_get would have to wait now, for a thread that has other work to do first. */
bool block_is_being_filled(const struct block_request *request);

/* Adds a block that was made elsewhere, for block_choose to find. It takes over the bytes, unless
 * memory runs out. */
void block_add(const struct block_request *request, struct buffer *bytes);

/* Returns the owner's filled block with the highest rating above 0, to be released; or NULL. It
 * looks at the whole group, and `rate` runs under the cache's lock. */
typedef uint64_t block_rater(const struct block *block, uint64_t wanted);
struct block *block_choose(struct block_group *group, const void *owner, block_rater *rate,
                           uint64_t wanted);

/* Says that a block in use is unlikely to be wanted again, so the next of its group replaces it. */
void block_mark_spent(struct block *block);

/* For AUTO. Harmless on NULL. */
void block_release(struct block **block);

/* Frees the blocks of an owner that is going away. None of them may be in use. */
void blocks_forget(struct block_group *group, const void *owner);
