/* Positions in zstd streams. Idle ones wait in a pool for the whole process, so that a stream of
 * any length is read on where it was left. Any thread may call these. */
#pragma once

#include "io/source.h"

struct zstd_stream {
    const void *owner;
    struct region packed;
    uint64_t size; /* what it has to give */
};

struct decoder;

/* The idle decoder of that stream which is furthest on, but not past the offset; or a new one. */
struct decoder *decoder_take(const struct zstd_stream *stream, uint64_t offset,
                             struct error *error);

/* For AUTO. Puts it back in the pool, unless it has failed or come to the end. */
void decoder_release(struct decoder **variable);

uint64_t decoder_position(const struct decoder *decoder);

/* The next bytes, which lie within the stream's size. With the last of them it makes sure that the
 * stream ends there. */
bool decoder_read(struct decoder *decoder, char *out, size_t size, struct error *error);

/* Frees the idle decoders of an owner that is going away. */
void decoders_forget(const void *owner);
