#include "base/buffer.h"

#include <stdio.h>

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    uint64_t needed;
    if (!buffer->failed && add_fits(buffer->size, extra, &needed)) {
        size_t capacity = MAX(MAX(needed, 256), buffer->capacity + buffer->capacity / 2);
        char *data = realloc(buffer->data, capacity);
        if (data) {
            buffer->data = data;
            buffer->capacity = capacity;
            return true;
        }
    }
    buffer->failed = true;
    return false;
}

void buffer_add_repeated(struct buffer *buffer, char byte, size_t count)
{
    char *room = buffer_room(buffer, count);
    if (room) {
        memset(room, byte, count);
        buffer->size += count;
    }
}

void buffer_add_replacing(struct buffer *buffer, struct span span, char old, char new)
{
    for (size_t i = 0; i < span.size; i++)
        buffer_add_char(buffer, (char)(span.data[i] == old ? new : span.data[i]));
}

/* Tables of a million rows spend most of their time in printf otherwise. */
void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    size_t count = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        count++;
    char *digits = buffer_room(buffer, count);
    if (!digits)
        return;
    buffer->size += count;
    for (; count--; value /= 10)
        digits[count] = (char)('0' + value % 10);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t wanted = 128; buffer_room(buffer, wanted);) {
        size_t room = buffer->capacity - buffer->size;
        va_list values;
        va_start(values, format);
        size_t size = (size_t)vsnprintf(buffer->data + buffer->size, room, format, values);
        va_end(values);
        if (size < room) {
            buffer->size += size;
            return;
        }
        wanted = MIN(size, SIZE_MAX - 1) + 1;
    }
}

const char *buffer_text(struct buffer *buffer)
{
    char *end = buffer_room(buffer, 1);
    if (!end || buffer->failed)
        return "";
    *end = '\0';
    return buffer->data;
}

void sort_items(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    const char *item = items;
    for (size_t i = 1; i < count; i++, item += size) {
        if (compare(item, item + size) > 0) {
            qsort(items, count, size, compare);
            return;
        }
    }
}

/* Pointers into one array, so the later item has the higher address. */
static int order_then_position(const void *a, const void *b, void *compare)
{
    const char *first = *(const char *const *)a;
    const char *second = *(const char *const *)b;
    int order = (*(int (**)(const void *, const void *))compare)(first, second);
    return order ? order : ORDER(first, second);
}

bool sort_stably(struct buffer *items, size_t size, int (*compare)(const void *, const void *))
{
    size_t count = items->size / size;
    size_t in_order = 1;
    while (in_order < count &&
           compare(items->data + (in_order - 1) * size, items->data + in_order * size) <= 0)
        in_order++;
    if (in_order >= count || items->failed)
        return !items->failed;

    AUTO(free_pointer) const char **order = calloc(count, sizeof *order);
    struct buffer sorted = {0};
    if (!order || !buffer_room(&sorted, items->size))
        return false;
    for (size_t i = 0; i < count; i++)
        order[i] = items->data + i * size;
    qsort_r(order, count, sizeof *order, order_then_position, &compare);
    for (size_t i = 0; i < count; i++)
        buffer_add(&sorted, order[i], size);
    buffer_free(items);
    *items = sorted;
    return true;
}
