/* A growing run of bytes. Running out of memory is remembered, so a caller appends freely and
 * checks once, with buffer_ok. A zeroed buffer is empty. */
#pragma once

#include "base/span.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_free(struct buffer *buffer);
bool buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and returns it, or NULL. The size stays as it was. */
static inline char *buffer_room(struct buffer *buffer, size_t extra)
{
    bool fits = buffer->data && extra <= buffer->capacity - buffer->size;
    return fits || buffer_grow(buffer, extra) ? buffer->data + buffer->size : NULL;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    char *room = size ? buffer_room(buffer, size) : NULL;
    if (room) {
        memcpy(room, data, size);
        buffer->size += size;
    }
}

static inline void buffer_add_span(struct buffer *buffer, struct span span)
{
    buffer_add(buffer, span.data, span.size);
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char byte)
{
    buffer_add(buffer, &byte, 1);
}

void buffer_add_repeated(struct buffer *buffer, char byte, size_t count);
void buffer_add_replacing(struct buffer *buffer, struct span span, char old, char new);
void buffer_add_decimal(struct buffer *buffer, uint64_t value);

/* The low `size` bytes of the value, little-endian. */
static inline void buffer_add_integer(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_add(buffer, &value, size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

static inline struct span buffer_span(const struct buffer *buffer)
{
    return buffer->data ? (struct span){buffer->data, buffer->size} : SPAN("");
}

/* The content as a C string, valid until the buffer changes. Empty if memory ran out. */
const char *buffer_text(struct buffer *buffer);

/* A buffer also serves as a growing array of one type. */
#define BUFFER_PUSH(buffer, item) buffer_add(buffer, &(item), sizeof(item))
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))

/* qsort, which takes no time if the items are in order, as they mostly are. NULL may be empty. */
void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* The same for a buffer's items, of which those that compare equal keep their order. False if
 * memory has run out. */
bool sort_stably(struct buffer *items, size_t size, int (*compare)(const void *, const void *));

/* Keeps the first of each run of items that compare equal. Returns how many are left. */
static inline size_t drop_repeats(void *items, size_t count, size_t size,
                                  int (*compare)(const void *, const void *))
{
    char *bytes = items;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || compare(bytes + (kept - 1) * size, bytes + i * size) != 0)
            memmove(bytes + kept++ * size, bytes + i * size, size);
    return kept;
}
