#include "base/window.h"

#include "base/interrupt.h"

struct overlap window_claim(struct window *window, uint64_t size)
{
    struct overlap overlap = {0};
    if (window_wants(window, size)) {
        uint64_t first = MAX(window->position, window->start);
        overlap.offset = first - window->position;
        overlap.size = MIN(window->position + size, window->end) - first;
        overlap.out = window->out + (first - window->start);
    }
    window->position += size;
    return overlap;
}

void window_put(struct window *window, struct span part)
{
    struct overlap overlap = window_claim(window, part.size);
    if (overlap.size)
        memcpy(overlap.out, part.data + overlap.offset, overlap.size);
}

void window_fill(struct window *window, char byte, uint64_t count)
{
    struct overlap overlap = window_claim(window, count);
    if (overlap.size)
        memset(overlap.out, byte, overlap.size);
}

bool window_flush(struct window *window, struct buffer *buffer, struct error *error)
{
    window_put(window, buffer_span(buffer));
    buffer->size = 0;
    return buffer_ok(buffer, error);
}

struct row_mark {
    uint64_t position;
    struct row_cursor cursor;
};

/* Marks thin out as a file grows, so that they number some tens of thousands at most. */
static bool is_due(const struct row_mark *last, const struct row_mark *here)
{
    return here->position - last->position >= MAX(8 * KIB, here->position / 4096) ||
           here->cursor.row - last->cursor.row >= MAX(4096, here->cursor.row / 4096);
}

struct rows *rows_measure(uint64_t count, row_function *put, void *context, struct arena *arena,
                          struct error *error)
{
    AUTO(buffer_free) struct buffer marks = {0};
    struct window window = {0};
    struct row_mark here = {0};
    struct row_mark last = here;
    BUFFER_PUSH(&marks, here);
    while (here.cursor.row < count) {
        if (!put(context, &here.cursor, &window, error))
            return NULL;
        here.position = window.position;
        if (here.position > (uint64_t)INT64_MAX / 2) {
            error_set(error, ERROR_LIMIT, "the file would be over 4 EiB; see LIMITS in smfs(1)");
            return NULL;
        }
        if (is_due(&last, &here)) {
            if (!keep_going(error))
                return NULL;
            BUFFER_PUSH(&marks, here);
            last = here;
        }
    }
    struct rows *rows = ARENA_NEW(arena, struct rows, 1, error);
    if (!rows)
        return NULL;
    rows->count = count;
    rows->size = window.position;
    rows->mark_count = BUFFER_COUNT(&marks, struct row_mark);
    rows->marks = arena_adopt(arena, &marks, error);
    return rows->marks ? rows : NULL;
}

bool rows_read(const struct rows *rows, row_function *put, void *context, struct window window,
               struct error *error)
{
    size_t low = 0;
    for (size_t high = rows->mark_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (rows->marks[middle].position <= window.start)
            low = middle;
        else
            high = middle;
    }
    struct row_cursor cursor = rows->marks[low].cursor;
    window.position = rows->marks[low].position;
    while (!window_is_full(&window) && cursor.row < rows->count)
        if (!put(context, &cursor, &window, error))
            return false;
    return window_is_full(&window) ||
           fail(error, ERROR_CHANGED, "the model has changed since it was opened; open it again");
}
