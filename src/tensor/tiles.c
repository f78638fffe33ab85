#include "tensor/tiles.h"

#include "base/thread.h"
#include "io/block_cache.h"

#include <stdatomic.h>

#define SHARE_SIZE (1 * MIB)
#define MOST_SHARES 16

struct share {
    pthread_mutex_t filling;
    bool is_filled;
};

/* The content of a block. Its readers fill the shares. */
struct cached_tile {
    atomic_size_t served;
    struct share shares[MOST_SHARES];
    _Alignas(max_align_t) char bytes[];
};

#define MOST_TILES 64
#define MOST_BYTES (3 * LARGEST_TILE + MIB) /* three of the largest, with their bookkeeping */

static struct block_group tiles;

static bool start_tile(void *context, struct block *block, struct error *error)
{
    const struct tile *tile = context;
    struct cached_tile *cached = (void *)buffer_room(&block->bytes, sizeof *cached + tile->size);
    if (!cached)
        return fail_memory(error);
    cached->served = 0;
    for (unsigned i = 0; i < tile->shares; i++)
        cached->shares[i] = (struct share){.filling = PTHREAD_MUTEX_INITIALIZER};
    return true;
}

/* `take` may refuse, and the share is then left to the thread that has it. */
static bool fill_shares(const struct tiling *tiling, const struct tile *tile,
                        struct cached_tile *cached, int (*take)(pthread_mutex_t *),
                        struct error *error)
{
    for (unsigned i = 0; i < tile->shares; i++) {
        struct share *share = &cached->shares[i];
        if (take(&share->filling) != 0)
            continue;
        if (!share->is_filled)
            share->is_filled = tiling->fill(tile, i, cached->bytes, error);
        bool is_filled = share->is_filled;
        pthread_mutex_unlock(&share->filling);
        if (!is_filled)
            return false;
    }
    return true;
}

static bool read_tile(const struct tiling *tiling, struct tile *tile, size_t offset, char *out,
                      size_t size, struct error *error)
{
    if (size == tile->size && tile->shares == 1)
        return tiling->fill(tile, 0, out, error);
    struct block_request request = {.group = &tiles,
                                    .working_set = {.bytes = MOST_BYTES, .blocks = MOST_TILES},
                                    .owner = tile->owner,
                                    .number = tile->start,
                                    .size = sizeof(struct cached_tile) + tile->size};
    AUTO(block_release) struct block *block = block_get(&request, start_tile, tile, error);
    if (!block)
        return false;
    struct cached_tile *cached = (void *)block->bytes.data;
    if (!fill_shares(tiling, tile, cached, pthread_mutex_trylock, error) ||
        !fill_shares(tiling, tile, cached, pthread_mutex_lock, error))
        return false;
    memcpy(out, cached->bytes + offset, size);
    /* Each pass over the tile leaves it spent. */
    size_t served_before = atomic_fetch_add(&cached->served, size) % tile->size;
    if (served_before + size >= tile->size)
        block_mark_spent(block);
    return true;
}

static struct tile tile_at(const struct tiling *tiling, uint64_t offset)
{
    struct tile tile = {.owner = tiling->owner, .shares = 1};
    tile.start = offset - offset % tiling->period % tiling->tile_size;
    tile.size = MIN(tiling->tile_size, tiling->period - tile.start % tiling->period);
    if (tiling->has_shares)
        tile.shares = (unsigned)MIN(divide_up(tile.size, SHARE_SIZE), MOST_SHARES);
    return tile;
}

bool tiles_read(const struct tiling *tiling, uint64_t offset, char *out, size_t size,
                struct error *error)
{
    for (size_t done = 0; done < size;) {
        struct tile tile = tile_at(tiling, offset + done);
        size_t skipped = offset + done - tile.start;
        size_t part = MIN(size - done, tile.size - skipped);
        if (!read_tile(tiling, &tile, skipped, out + done, part, error))
            return false;
        done += part;
    }
    return true;
}

void tiles_forget(void *owner)
{
    blocks_forget(&tiles, owner);
}
