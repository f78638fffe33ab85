#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdio.h>

struct arena_chunk {
    struct arena_chunk *next;
    size_t size;
    _Alignas(16) char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*release)(void *);
    void *object;
};

#define ALIGNMENT 8
#define LARGEST_SHARED_CHUNK MIB

void arena_reset(struct arena *arena)
{
    for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->release(cleanup->object);
    struct arena_chunk *kept = arena->chunks;
    *arena = (struct arena){0};
    if (!kept)
        return;
    while (kept->next) {
        struct arena_chunk *chunk = kept->next;
        kept->next = chunk->next;
        free(chunk);
    }
    ASAN_POISON_MEMORY_REGION(kept->bytes, kept->size);
    *arena = (struct arena){
        .chunks = kept, .next = kept->bytes, .left = kept->size, .total = kept->size};
}

void arena_rewind(struct arena *arena, const struct arena *earlier)
{
    if (arena->chunks != earlier->chunks)
        return;
    ASAN_POISON_MEMORY_REGION(earlier->next, earlier->left - arena->left);
    *arena = *earlier;
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->chunks);
    *arena = (struct arena){0};
}

/* The first chunk is no larger than asked, since many arenas only ever hold one small thing. */
static bool add_chunk(struct arena *arena, size_t wanted)
{
    size_t size = MAX(wanted, MIN(arena->total, LARGEST_SHARED_CHUNK));
    struct arena_chunk *chunk = size <= PTRDIFF_MAX / 2 ? malloc(sizeof *chunk + size) : NULL;
    if (!chunk)
        return false;
    *chunk = (struct arena_chunk){.next = arena->chunks, .size = size};
    ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
    arena->chunks = chunk;
    arena->next = chunk->bytes;
    arena->left = size;
    arena->total += size;
    return true;
}

static void *take(struct arena *arena, size_t size, size_t alignment, struct error *error)
{
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    if (!arena->next || !range_fits(padding, size, arena->left)) {
        if (!add_chunk(arena, size)) {
            (void)fail_memory(error);
            return NULL;
        }
        padding = 0;
    }
    char *taken = arena->next + padding;
    arena->next = taken + size;
    arena->left -= padding + size;
    ASAN_UNPOISON_MEMORY_REGION(taken, size);
    return taken;
}

void *arena_array(struct arena *arena, size_t count, size_t size, struct error *error)
{
    uint64_t bytes;
    if (!multiply_fits(count, size, &bytes))
        bytes = SIZE_MAX;
    void *array = take(arena, bytes, ALIGNMENT, error);
    return array ? memset(array, 0, bytes) : NULL;
}

char *arena_copy(struct arena *arena, struct span span, struct error *error)
{
    char *copy = take(arena, span.size + 1, 1, error);
    if (!copy)
        return NULL;
    if (span.size)
        memcpy(copy, span.data, span.size);
    copy[span.size] = '\0';
    return copy;
}

bool arena_keep(struct arena *arena, struct span *span, struct error *error)
{
    span->data = arena_copy(arena, *span, error);
    return span->data;
}

char *arena_printf(struct arena *arena, struct error *error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text;
    int size = vasprintf(&text, format, values);
    va_end(values);
    if (size < 0) {
        (void)fail_memory(error);
        return NULL;
    }
    char *copy = arena_copy(arena, (struct span){text, (size_t)size}, error);
    free(text);
    return copy;
}

bool arena_defer(struct arena *arena, void (*release)(void *), void *object, struct error *error)
{
    struct arena_cleanup *cleanup = ARENA_NEW(arena, struct arena_cleanup, 1, error);
    if (!cleanup) {
        release(object);
        return false;
    }
    *cleanup = (struct arena_cleanup){arena->cleanups, release, object};
    arena->cleanups = cleanup;
    return true;
}

void *arena_adopt(struct arena *arena, struct buffer *buffer, struct error *error)
{
    if (!buffer_ok(buffer, error))
        return NULL;
    if (!buffer->size)
        return arena_array(arena, 0, 1, error);
    void *trimmed = realloc(buffer->data, buffer->size);
    void *data = trimmed ? trimmed : buffer->data;
    *buffer = (struct buffer){0};
    return arena_defer(arena, free, data, error) ? data : NULL;
}

struct span *arena_adopt_text(struct arena *arena, struct buffer *buffer, struct error *error)
{
    struct span *text = ARENA_NEW(arena, struct span, 1, error);
    if (!text)
        return NULL;
    text->size = buffer->size;
    text->data = arena_adopt(arena, buffer, error);
    return text->data ? text : NULL;
}

const struct fault *arena_fault(struct arena *arena, struct error *error)
{
    struct fault *fault =
        error_is_permanent(error) ? ARENA_NEW(arena, struct fault, 1, error) : NULL;
    if (!fault)
        return NULL;
    fault->code = error->code;
    fault->message = arena_copy(arena, span_of(error->message), error);
    return fault->message ? fault : NULL;
}
