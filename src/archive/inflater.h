/* A position in a deflate stream. It points at nothing, so a copy resumes where the original was.
 */
#pragma once

#include "io/source.h"

#include <isa-l/igzip_lib.h>

#define GZIP_MAGIC "\x1F\x8B\x08"

struct deflate_stream {
    struct region packed;
    bool is_gzip; /* one or more members with their headers and trailers; else raw deflate */
};

enum stream_end {
    STREAM_GOES_ON,
    STREAM_FINISHED,
    STREAM_CUT,
    STREAM_INVALID, /* it cannot be decoded, or a gzip trailer does not match */
};

struct inflater {
    struct inflate_state state;
    uint64_t consumed;
    enum stream_end end;
};

void inflater_start(struct inflater *inflater, const struct deflate_stream *stream);

/* Fills `out` unless the stream ends first, and sets `*size` to what it gave. Fails only if the
 * packed bytes cannot be read. */
bool inflater_run(struct inflater *inflater, const struct deflate_stream *stream, char *out,
                  size_t *size, struct error *error);
