/* Reads a tensor in tiles: long runs of its row-major bytes, which are costly to make, and stay in
 * the block cache while they are read in smaller pieces. */
#pragma once

#include "base/error.h"

#define LARGEST_TILE (32 * MIB)

struct tile {
    const void *owner;
    uint64_t start; /* in the tensor's bytes */
    size_t size;
    unsigned shares;
};

struct tiling {
    const void *owner;
    size_t tile_size;
    uint64_t period; /* no tile reaches across a multiple of this many bytes */
    /* Whether a tile can be filled in shares, so that threads which need it split the work. */
    bool has_shares;
    /* Puts one share of the tile in its place in `out`. */
    bool (*fill)(const struct tile *tile, unsigned share, char *out, struct error *error);
};

/* Copies a range of the tensor's bytes. Any thread may call it. */
bool tiles_read(const struct tiling *tiling, uint64_t offset, char *out, size_t size,
                struct error *error);

/* Has to be called before the owner is freed. */
void tiles_forget(void *owner);
