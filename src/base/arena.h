/* Memory and descriptors that are released together. A zeroed arena is empty. One thread at a time
 * may use it. Every function that returns a pointer returns NULL, with the error set, if it fails.
 */
#pragma once

#include "base/error.h"

struct arena {
    struct arena_chunk *chunks;
    struct arena_cleanup *cleanups;
    char *next;
    size_t left;
    size_t total; /* bytes taken from malloc */
};

void arena_free(struct arena *arena);

/* As arena_free, but keeps a chunk: for scratch memory in a loop. */
void arena_reset(struct arena *arena);

/* Lets the memory that was taken since `earlier` was copied from the arena be taken again, unless
 * the arena has grown meanwhile. Nothing may have been deferred since. */
void arena_rewind(struct arena *arena, const struct arena *earlier);

/* Zeroed, and aligned for any integer or pointer. */
void *arena_array(struct arena *arena, size_t count, size_t size, struct error *error);
#define ARENA_NEW(arena, type, count, error)                                                       \
    ((type *)arena_array(arena, count, sizeof(type), error))

/* A copy with a NUL after it, unaligned. */
char *arena_copy(struct arena *arena, struct span span, struct error *error);

/* Points the span at a copy of itself. */
bool arena_keep(struct arena *arena, struct span *span, struct error *error);

char *arena_printf(struct arena *arena, struct error *error, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Takes over a buffer's bytes and leaves it empty. Fails if the buffer had run out of memory. */
void *arena_adopt(struct arena *arena, struct buffer *buffer, struct error *error);

/* The same, as a span. */
struct span *arena_adopt_text(struct arena *arena, struct buffer *buffer, struct error *error);

/* Has release(object) called when the arena is freed, or at once if this fails. */
bool arena_defer(struct arena *arena, void (*release)(void *), void *object, struct error *error);

/* Keeps the error as a fault. Returns NULL, leaving the error, if it is not a permanent one. */
const struct fault *arena_fault(struct arena *arena, struct error *error);

/* For tdestroy, where the items of the tree are not its own to free. */
static inline void leave_item(void *item)
{
}
