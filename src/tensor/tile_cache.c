#include "tensor/tile_cache.h"

#include "base/thread.h"

#include <string.h>

#define BUDGET (3 * LARGEST_TILE)
#define MOST_TILES 64

struct share {
    pthread_mutex_t filling;
    bool is_filled;
};

struct cached_tile {
    struct cached_tile *older;
    struct tile tile;
    size_t served; /* once that is all of it, it is unlikely to be wanted again */
    size_t readers;
    struct share shares[MOST_SHARES];
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cached_tile *newest;
static struct cached_tile *spare; /* fresh memory costs as much as filling it does */

/* Of those that nobody is reading, frees what is used up, past the budget, or that owner's. */
static void evict(const void *owner)
{
    size_t bytes = 0;
    size_t count = 0;
    for (struct cached_tile **link = &newest, *cached; (cached = *link);) {
        bool is_wanted = cached->tile.owner != owner && cached->served < cached->tile.size &&
                         bytes + cached->tile.size <= BUDGET && count < MOST_TILES;
        if (is_wanted || cached->readers) {
            bytes += cached->tile.size;
            count++;
            link = &cached->older;
            continue;
        }
        *link = cached->older;
        for (unsigned i = 0; i < cached->tile.shares; i++)
            pthread_mutex_destroy(&cached->shares[i].filling);
        free(spare);
        spare = cached;
    }
}

static struct cached_tile *new_tile(const struct tile *tile)
{
    struct cached_tile *cached = spare;
    spare = NULL;
    if (!cached || cached->tile.size != tile->size) {
        free(cached);
        cached = malloc(sizeof *cached + tile->size);
    }
    if (cached)
        *cached = (struct cached_tile){.tile = *tile};
    for (unsigned i = 0; cached && i < tile->shares; i++)
        pthread_mutex_init(&cached->shares[i].filling, NULL);
    return cached;
}

static struct cached_tile *acquire(const struct tile *tile)
{
    HOLD(&lock);
    struct cached_tile **link = &newest;
    while (*link && ((*link)->tile.owner != tile->owner || (*link)->tile.start != tile->start))
        link = &(*link)->older;
    struct cached_tile *cached = *link;
    if (cached)
        *link = cached->older;
    else if (!(cached = new_tile(tile)))
        return NULL;
    cached->older = newest;
    cached->readers++;
    newest = cached;
    evict(NULL);
    return cached;
}

static void release(struct cached_tile *cached, size_t served)
{
    HOLD(&lock);
    cached->served += served;
    cached->readers--;
    evict(NULL);
}

/* `take` may refuse, and the share is then left to the thread that has it. */
static bool fill_shares(struct cached_tile *cached, int (*take)(pthread_mutex_t *),
                        struct error *error)
{
    bool is_sound = true;
    for (unsigned i = 0; is_sound && i < cached->tile.shares; i++) {
        struct share *share = &cached->shares[i];
        if (take(&share->filling) != 0)
            continue;
        is_sound = share->is_filled =
            share->is_filled || cached->tile.fill(&cached->tile, i, cached->bytes, error);
        pthread_mutex_unlock(&share->filling);
    }
    return is_sound;
}

bool tile_read(const struct tile *tile, size_t offset, char *out, size_t size, struct error *error)
{
    if (size == tile->size && tile->shares == 1)
        return tile->fill(tile, 0, out, error);
    struct cached_tile *cached = acquire(tile);
    if (!cached)
        return fail_memory(error);
    bool is_filled = fill_shares(cached, pthread_mutex_trylock, error) &&
                     fill_shares(cached, pthread_mutex_lock, error);
    if (is_filled)
        memcpy(out, cached->bytes + offset, size);
    release(cached, size);
    return is_filled;
}

void tiles_forget(void *owner)
{
    HOLD(&lock);
    evict(owner);
    free(spare);
    spare = NULL;
}
