/* Chunks that zstd has compressed, as sources. One may hold gigabytes, so it is decompressed in
 * blocks, of which the latest stay at hand. One that is read out of order is spooled to disk. */
#pragma once

#include "io/source.h"

/* What the frames of one model share. It lives until the arena is freed. */
struct frames *frames_new(enum verification verification, struct arena *arena, struct error *error);

/* `size` is what the packed bytes have to give. Reads nothing. Any thread may call it, each with an
 * arena of its own, which is freed only when the model is closed. */
const struct source *frame_open(struct frames *frames, struct region packed, uint64_t size,
                                struct arena *arena, struct error *error);

/* Whether all of a source of frame_open decompresses. Reads nothing if that is known. */
bool frame_verify(const struct source *frame, struct error *error);
