/* Keeps parts of tensors that are costly to make, while they are read in smaller pieces. The whole
 * process shares one budget, so that memory does not grow with the number of open models. */
#pragma once

#include "base/error.h"

#define LARGEST_TILE (32 * MIB)
#define MOST_SHARES 16

struct tile {
    const void *owner;
    uint64_t start; /* tells the tiles of an owner apart */
    size_t size;
    /* It is filled in that many shares, so that threads which need it at once split the work. */
    unsigned shares;
    bool (*fill)(const struct tile *tile, unsigned share, char *out, struct error *error);
};

/* Copies a range of the tile, which is filled unless it is at hand. Any thread may call it. */
bool tile_read(const struct tile *tile, size_t offset, char *out, size_t size, struct error *error);

/* Has to be called before the owner is freed. */
void tiles_forget(void *owner);
