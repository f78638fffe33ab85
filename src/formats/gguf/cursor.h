/* Reads the numbers and strings of a header one after another, in the file's byte order. The first
 * failure sticks, and all that is read after it is zero or empty. */
#pragma once

#include "io/reader.h"

struct gguf_cursor {
    struct reader reader;
    uint64_t at;
    bool is_big_endian;
};

static inline void gguf_cursor_free(struct gguf_cursor *cursor)
{
    reader_free(&cursor->reader);
}

static inline bool gguf_is_sound(const struct gguf_cursor *cursor)
{
    return !cursor->reader.failed;
}

/* Moves past that many items, if the file holds them. */
bool gguf_skip(struct gguf_cursor *cursor, uint64_t count, size_t size);

/* An unsigned number of up to 8 bytes. */
uint64_t gguf_number(struct gguf_cursor *cursor, size_t size);

/* Valid until the cursor reads again. */
struct span gguf_string(struct gguf_cursor *cursor);

/* A string that is a key or a tensor's name, copied into the arena. */
struct span gguf_name(struct gguf_cursor *cursor, struct arena *arena);
