#include "archive/inflate_cache.h"

#include "base/thread.h"

#include <sys/queue.h>

#define FIRST_BLOCK_SIZE (4 * KIB) /* opening an npz reads the header of every member */
#define BLOCK_SIZE (256 * KIB)

/* A position takes 85 KiB, so these come to 21 and 16 MiB. */
#define BLOCKS_KEPT 64
#define MOST_SEEK_POINTS 192
#define CLOSEST_SEEK_POINTS 4 /* in blocks */

struct cached_block {
    struct inflated_block block;
    TAILQ_ENTRY(cached_block) link;
    const struct deflate_stream *stream;
    uint64_t number;
    size_t users;
    bool is_ready;
    struct inflater after;
    char bytes[];
};

struct seek_point {
    const struct deflate_stream *stream;
    uint64_t number; /* of the block that it starts; 0 if the point is unused */
    struct inflater *inflater;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t block_done = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, cached_block) blocks = TAILQ_HEAD_INITIALIZER(blocks); /* oldest first */
static size_t block_count;
static struct seek_point seek_points[MOST_SEEK_POINTS];

static void drop_block(struct cached_block *block)
{
    TAILQ_REMOVE(&blocks, block, link);
    block_count--;
    free(block);
}

static void drop_oldest_blocks(void)
{
    struct cached_block *next = TAILQ_FIRST(&blocks);
    for (struct cached_block *block; (block = next) && block_count >= BLOCKS_KEPT;) {
        next = TAILQ_NEXT(block, link);
        if (!block->users)
            drop_block(block);
    }
}

/* A point at a multiple of 2^n blocks gives way only to one at a multiple of 2^(n+1), so the
 * points stay evenly spread as they thin out. */
static int rank_of(uint64_t number)
{
    return __builtin_ffsll((long long)number);
}

static void add_seek_point(const struct cached_block *block)
{
    uint64_t number = block->number + 1;
    if (number % CLOSEST_SEEK_POINTS || block->block.end != STREAM_GOES_ON)
        return;
    struct seek_point *lowest = seek_points;
    for (struct seek_point *point = seek_points; point < seek_points + MOST_SEEK_POINTS; point++) {
        if (point->stream == block->stream && point->number == number)
            return;
        if (rank_of(point->number) < rank_of(lowest->number))
            lowest = point;
    }
    if (rank_of(lowest->number) >= rank_of(number) ||
        (!lowest->inflater && !(lowest->inflater = malloc(sizeof *lowest->inflater))))
        return;
    lowest->stream = block->stream;
    lowest->number = number;
    *lowest->inflater = block->after;
}

static const struct seek_point *nearest_seek_point(const struct deflate_stream *stream,
                                                   uint64_t number)
{
    static const struct seek_point start;
    const struct seek_point *nearest = &start;
    for (size_t i = 0; i < MOST_SEEK_POINTS; i++)
        if (seek_points[i].stream == stream && seek_points[i].number <= number &&
            seek_points[i].number > nearest->number)
            nearest = &seek_points[i];
    return nearest;
}

static struct cached_block *nearest_block(const struct deflate_stream *stream, uint64_t number)
{
    struct cached_block *nearest = NULL;
    for (struct cached_block *block = TAILQ_FIRST(&blocks); block; block = TAILQ_NEXT(block, link))
        if (block->stream == stream && block->number <= number &&
            (!nearest || block->number > nearest->number))
            nearest = block;
    return nearest;
}

/* The lock is held, but not while inflating: the packed bytes may be inflated ones themselves. */
static bool inflate_block(const struct deflate_stream *stream, uint64_t number,
                          const struct inflater *before, uint64_t *cost, struct error *error)
{
    size_t size = number ? BLOCK_SIZE : FIRST_BLOCK_SIZE;
    struct cached_block *block = malloc(sizeof *block + size);
    if (!block)
        return fail_memory(error);
    if (before)
        block->after = *before;
    else
        inflater_start(&block->after, stream);
    block->stream = stream;
    block->number = number;
    block->users = 1;
    block->is_ready = false;
    drop_oldest_blocks();
    TAILQ_INSERT_TAIL(&blocks, block, link);
    block_count++;

    pthread_mutex_unlock(&lock);
    bool inflated = inflater_run(&block->after, stream, block->bytes, &size, error);
    pthread_mutex_lock(&lock);
    pthread_cond_broadcast(&block_done);
    if (!inflated) {
        drop_block(block);
        return false;
    }
    uint64_t start = number ? FIRST_BLOCK_SIZE + (number - 1) * BLOCK_SIZE : 0;
    block->block = (struct inflated_block){start, {block->bytes, size}, block->after.end};
    block->users = 0;
    block->is_ready = true;
    add_seek_point(block);
    *cost += size;
    return true;
}

const struct inflated_block *inflated_block_at(const struct deflate_stream *stream, uint64_t offset,
                                               uint64_t *cost, struct error *error)
{
    uint64_t number = offset < FIRST_BLOCK_SIZE ? 0 : 1 + (offset - FIRST_BLOCK_SIZE) / BLOCK_SIZE;
    HOLD(&lock);
    for (;;) {
        struct cached_block *block = nearest_block(stream, number);
        if (block && block->is_ready &&
            (block->number == number || block->block.end != STREAM_GOES_ON)) {
            block->users++;
            TAILQ_REMOVE(&blocks, block, link);
            TAILQ_INSERT_TAIL(&blocks, block, link);
            return &block->block;
        }
        const struct seek_point *point = nearest_seek_point(stream, number);
        bool from_block = block && block->number >= point->number;
        if (from_block && !block->is_ready)
            pthread_cond_wait(&block_done, &lock);
        else if (!inflate_block(stream, from_block ? block->number + 1 : point->number,
                                from_block ? &block->after : point->inflater, cost, error))
            return NULL;
    }
}

void inflated_block_release(const struct inflated_block **block)
{
    HOLD(&lock);
    if (*block)
        ((struct cached_block *)*block)->users--;
}

void inflate_cache_forget(const struct deflate_stream *stream)
{
    HOLD(&lock);
    struct cached_block *next = TAILQ_FIRST(&blocks);
    for (struct cached_block *block; (block = next);) {
        next = TAILQ_NEXT(block, link);
        if (block->stream == stream)
            drop_block(block);
    }
    for (size_t i = 0; i < MOST_SEEK_POINTS; i++) {
        if (seek_points[i].stream == stream) {
            free(seek_points[i].inflater);
            seek_points[i] = (struct seek_point){0};
        }
    }
}
