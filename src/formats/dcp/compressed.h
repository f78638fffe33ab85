/* A piece that has gone through zstd. */
#pragma once

#include "io/source.h"

/* What the frames hold, if that is no more than `limit` bytes. They do not state their size and
 * cannot be entered midway, so it is made whole, and lies in the block cache while there is room.
 */
const struct source *compressed_open(const struct source *frames, uint64_t limit,
                                     struct arena *arena, struct error *error);
