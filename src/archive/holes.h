/* A file that is stored without its holes, as `tar --sparse` does it. */
#pragma once

#include "io/source.h"

/* A part of the file that is no hole. */
struct extent {
    uint64_t start;
    uint64_t size;
    uint64_t stored_at;
};

struct extents {
    const struct extent *items;
    size_t count;
};

/* Sets each `stored_at`. False unless they are in order, lie within the file, and add up to what is
 * stored. */
bool extents_lay_out(struct extent *items, size_t count, uint64_t size, uint64_t stored_size);

/* The whole file, of that size, from the bytes that are stored. */
const struct source *holes_open(const struct source *stored, struct extents extents, uint64_t size,
                                struct arena *arena, struct error *error);
