#include "io/block_cache.h"

#include "base/interrupt.h"
#include "base/thread.h"

#define BUCKETS 32768
#define LEAST_KEPT 2 /* of a group, however large: a comparison reads two blocks in turn */

LIST_HEAD(block_list, block);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t fill_ended = PTHREAD_COND_INITIALIZER;
static struct block_list buckets[BUCKETS];
static TAILQ_HEAD(, block) all_blocks = TAILQ_HEAD_INITIALIZER(all_blocks); /* oldest first */
static size_t all_bytes;

/* Blocks that follow each other get buckets that do, which spares the processor's cache. */
static struct block_list *bucket_of(const void *owner, uint64_t number)
{
    uint64_t first = (uintptr_t)owner * 0x9E3779B97F4A7C15 >> 32;
    return &buckets[(first + number + number / BUCKETS) % BUCKETS];
}

static struct block *find(const struct block_request *request)
{
    struct block *block = LIST_FIRST(bucket_of(request->owner, request->number));
    while (block && (block->owner != request->owner || block->number != request->number))
        block = LIST_NEXT(block, in_bucket);
    return block;
}

static size_t cost_of(const struct block *block)
{
    return sizeof *block + block->size;
}

static struct block *use(struct block *block)
{
    block->users++;
    block->is_spent = false;
    TAILQ_REMOVE(&all_blocks, block, in_cache);
    TAILQ_INSERT_TAIL(&all_blocks, block, in_cache);
    TAILQ_REMOVE(&block->group->blocks, block, in_group);
    TAILQ_INSERT_TAIL(&block->group->blocks, block, in_group);
    return block;
}

/* Freeing a large block is slow, so it is put on a list that is freed after the lock is let go. */
static void drop(struct block *block, struct block_list *dropped)
{
    TAILQ_REMOVE(&all_blocks, block, in_cache);
    TAILQ_REMOVE(&block->group->blocks, block, in_group);
    LIST_REMOVE(block, in_bucket);
    LIST_INSERT_HEAD(dropped, block, in_bucket);
    all_bytes -= cost_of(block);
    block->group->bytes -= cost_of(block);
    block->group->count--;
}

static void free_dropped(struct block_list *dropped)
{
    for (struct block *block = LIST_FIRST(dropped), *next; block; block = next) {
        next = LIST_NEXT(block, in_bucket);
        buffer_free(&block->bytes);
        free(block);
    }
}

static bool is_past_working_set(const struct block_group *group, struct working_set most)
{
    bool is_too_large = most.bytes && group->bytes > most.bytes;
    bool are_too_many = most.blocks && group->count > most.blocks;
    return is_too_large || are_too_many;
}

static bool may_evict(const struct block *block)
{
    return !block->users && block->group->count > LEAST_KEPT;
}

static void trim_to_working_set(struct block_group *group, struct working_set most,
                                struct block_list *dropped)
{
    struct block *block = TAILQ_FIRST(&group->blocks);
    for (struct block *next; block && is_past_working_set(group, most); block = next) {
        next = TAILQ_NEXT(block, in_group);
        if (may_evict(block))
            drop(block, dropped);
    }
}

static void trim_to_budget(struct block_list *dropped)
{
    struct block *block = TAILQ_FIRST(&all_blocks);
    for (struct block *next; block && all_bytes > BLOCK_BUDGET; block = next) {
        next = TAILQ_NEXT(block, in_cache);
        if (may_evict(block))
            drop(block, dropped);
    }
}

/* Spent blocks are at the front of their group. Those after one of the right size stay, so that
 * later blocks can have their memory. */
static void drop_spent(struct block_group *group, size_t size, struct block_list *dropped)
{
    struct block *block = TAILQ_FIRST(&group->blocks);
    for (struct block *next; block && block->is_spent; block = next) {
        next = TAILQ_NEXT(block, in_group);
        if (block->users)
            continue;
        drop(block, dropped);
        if (block->size == size)
            return;
    }
}

/* Adds an empty block that is in use, and makes room for it. */
static struct block *insert(const struct block_request *request, struct block_list *dropped)
{
    struct block_group *group = request->group;
    struct block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block = (struct block){.owner = request->owner,
                            .number = request->number,
                            .group = group,
                            .size = request->size,
                            .users = 1};
    if (!group->count)
        TAILQ_INIT(&group->blocks);
    TAILQ_INSERT_TAIL(&all_blocks, block, in_cache);
    TAILQ_INSERT_TAIL(&group->blocks, block, in_group);
    LIST_INSERT_HEAD(bucket_of(block->owner, block->number), block, in_bucket);
    all_bytes += cost_of(block);
    group->bytes += cost_of(block);
    group->count++;
    drop_spent(group, block->size, dropped);
    trim_to_working_set(group, request->working_set, dropped);
    trim_to_budget(dropped);
    return block;
}

/* Fresh memory can cost as much as filling it does. */
static void reuse_memory(struct block *block, struct block_list *dropped)
{
    struct block *donor = LIST_FIRST(dropped);
    while (donor && donor->size != block->size)
        donor = LIST_NEXT(donor, in_bucket);
    if (!donor)
        return;
    block->bytes = donor->bytes;
    block->bytes.size = 0;
    donor->bytes = (struct buffer){0};
}

/* Returns a block that is filled, or else one that this thread has to fill. */
static struct block *claim(const struct block_request *request, struct error *error)
{
    AUTO(free_dropped) struct block_list dropped = {0};
    HOLD(&lock);
    for (struct block *found = find(request); found; found = find(request)) {
        if (found->is_filled)
            return use(found);
        if (!keep_going(error))
            return NULL;
        condition_wait_for(&fill_ended, &lock, 0.1);
    }
    struct block *block = insert(request, &dropped);
    if (!block) {
        (void)fail_memory(error);
        return NULL;
    }
    reuse_memory(block, &dropped);
    return block;
}

struct block *block_get(const struct block_request *request, block_filler *fill, void *context,
                        struct error *error)
{
    struct block *block = claim(request, error);
    if (!block || block->is_filled)
        return block;
    bool is_filled = fill(context, block, error);
    AUTO(free_dropped) struct block_list dropped = {0};
    HOLD(&lock);
    pthread_cond_broadcast(&fill_ended);
    if (!is_filled) {
        drop(block, &dropped);
        return NULL;
    }
    block->is_filled = true;
    return block;
}

bool block_is_being_filled(const struct block_request *request)
{
    HOLD(&lock);
    const struct block *block = find(request);
    return block && !block->is_filled;
}

void block_add(const struct block_request *request, struct buffer *bytes)
{
    AUTO(free_dropped) struct block_list dropped = {0};
    HOLD(&lock);
    struct block *block = insert(request, &dropped);
    if (!block)
        return;
    block->bytes = *bytes;
    block->is_filled = true;
    block->users = 0;
    *bytes = (struct buffer){0};
}

struct block *block_choose(struct block_group *group, const void *owner, block_rater *rate,
                           uint64_t wanted)
{
    HOLD(&lock);
    struct block *best = NULL;
    uint64_t best_rating = 0;
    for (struct block *block = TAILQ_FIRST(&group->blocks); block;
         block = TAILQ_NEXT(block, in_group)) {
        if (block->owner != owner || !block->is_filled)
            continue;
        uint64_t rating = rate(block, wanted);
        if (rating > best_rating) {
            best = block;
            best_rating = rating;
        }
    }
    return best ? use(best) : NULL;
}

void block_mark_spent(struct block *block)
{
    HOLD(&lock);
    block->is_spent = true;
    TAILQ_REMOVE(&block->group->blocks, block, in_group);
    TAILQ_INSERT_HEAD(&block->group->blocks, block, in_group);
}

void block_release(struct block **block)
{
    if (!*block)
        return;
    AUTO(free_dropped) struct block_list dropped = {0};
    HOLD(&lock);
    (*block)->users--;
    trim_to_budget(&dropped);
    *block = NULL;
}

void blocks_forget(struct block_group *group, const void *owner)
{
    AUTO(free_dropped) struct block_list dropped = {0};
    HOLD(&lock);
    for (struct block *block = TAILQ_FIRST(&group->blocks), *next; block; block = next) {
        next = TAILQ_NEXT(block, in_group);
        if (block->owner == owner)
            drop(block, &dropped);
    }
}
