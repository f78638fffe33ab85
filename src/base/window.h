/* Serves any range of a file that is described from its start to its end.
 *
 * The description puts its parts into a window one after another. The window keeps those bytes
 * that fall in the wanted range and only counts the rest, so the same code reads a file and, with
 * an empty range, measures it. A part that is costly is produced only if the window wants it. */
#pragma once

#include "base/arena.h"

struct window {
    uint64_t position; /* in the file, of the next part */
    uint64_t start;    /* of the wanted range */
    uint64_t end;
    char *out;
};

static inline struct window window_on(uint64_t offset, void *out, size_t size)
{
    return (struct window){.start = offset, .end = offset + size, .out = out};
}

/* Whether any of the next `size` bytes is wanted. */
static inline bool window_wants(const struct window *window, uint64_t size)
{
    return MAX(window->position, window->start) < MIN(window->position + size, window->end);
}

static inline bool window_is_full(const struct window *window)
{
    return window->position >= window->end;
}

/* The wanted range of a part, which the caller has to fill. Its size may be 0. */
struct overlap {
    uint64_t offset; /* within the part */
    size_t size;
    char *out;
};

/* Passes over a part of that size. */
struct overlap window_claim(struct window *window, uint64_t size);

void window_put(struct window *window, struct span part);
void window_fill(struct window *window, char byte, uint64_t count);

/* Puts the buffer's content and empties it. */
bool window_flush(struct window *window, struct buffer *buffer, struct error *error);

/* A file of many rows of any lengths. Measuring it notes where some rows start, so that a read
 * goes through few rows before its range, and the file is never held in memory. */

struct row_cursor {
    uint64_t row;
    uint64_t part; /* starts at 0, and is the function's: a step within a row, or a running sum */
};

/* Puts the row at the cursor, or a part of it, and moves the cursor on. */
typedef bool row_function(void *context, struct row_cursor *cursor, struct window *window,
                          struct error *error);

struct rows {
    uint64_t count;
    uint64_t size; /* of the file */
    const struct row_mark *marks;
    size_t mark_count;
};

struct rows *rows_measure(uint64_t count, row_function *put, void *context, struct arena *arena,
                          struct error *error);
bool rows_read(const struct rows *rows, row_function *put, void *context, struct window window,
               struct error *error);

/* Passes on a failure to measure. */
static inline bool rows_size(const struct rows *rows, uint64_t *size)
{
    *size = rows ? rows->size : 0;
    return rows;
}
