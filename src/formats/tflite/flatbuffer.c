#include "formats/tflite/flatbuffer.h"

#include "base/interrupt.h"
#include "base/limits.h"

#define OFFSET_SIZE sizeof(uint32_t)
#define VTABLE_HEADER_SIZE 4

struct flatbuffer *flatbuffer_new(struct region region, struct error *error)
{
    struct flatbuffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) {
        (void)fail_memory(error);
        return NULL;
    }
    buffer->region = region;
    buffer->error = error;
    return buffer;
}

static void note_damage(struct flatbuffer *buffer, uint64_t offset)
{
    if (!buffer->damage++)
        buffer->first_damage = buffer->region.offset + offset;
}

bool flatbuffer_holds(struct flatbuffer *buffer, uint64_t offset, uint64_t size)
{
    if (range_fits(offset, size, buffer->region.size)) {
        buffer->reached = MAX(buffer->reached, offset + size);
        return true;
    }
    buffer->claimed_size = MAX(buffer->claimed_size, MAX(offset + size, offset));
    note_damage(buffer, offset);
    return false;
}

/* Tables may be shared, so a small file can describe a great deal. */
static bool spend(struct flatbuffer *buffer, size_t size)
{
    if (buffer->failed || (buffer->bytes_read += size) <= LIMIT_FLATBUFFER_BYTES)
        return !buffer->failed;
    return flatbuffer_require(buffer, fail_over_limit(buffer->error, buffer->region.source->path,
                                                      LIMIT_FLATBUFFER_BYTES,
                                                      "bytes that describe its tensors and ops"));
}

static const struct page *page_with(struct flatbuffer *buffer, uint64_t offset)
{
    for (size_t i = 0; i < FLATBUFFER_PAGES; i++) {
        size_t n = (buffer->last_page + i) % FLATBUFFER_PAGES;
        if (offset - buffer->pages[n].start < buffer->pages[n].size)
            return &buffer->pages[buffer->last_page = n];
    }
    struct page *page = &buffer->pages[buffer->pages_loaded++ % FLATBUFFER_PAGES];
    page->start = offset - offset % sizeof page->bytes;
    page->size = MIN(sizeof page->bytes, buffer->region.size - page->start);
    bool loaded = keep_going(buffer->error) &&
                  source_read_step(buffer->region.source, buffer->region.offset + page->start,
                                   page->bytes, page->size, buffer->error);
    return flatbuffer_require(buffer, loaded) ? page : NULL;
}

static bool copy_out(struct flatbuffer *buffer, uint64_t offset, void *out, size_t size)
{
    if (!spend(buffer, size) || !flatbuffer_holds(buffer, offset, size))
        return false;
    for (size_t done = 0; done < size;) {
        const struct page *page = page_with(buffer, offset + done);
        if (!page)
            return false;
        size_t within = offset + done - page->start;
        size_t part = MIN(size - done, page->size - within);
        memcpy((char *)out + done, page->bytes + within, part);
        done += part;
    }
    return true;
}

static uint64_t number_at(struct flatbuffer *buffer, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    return copy_out(buffer, offset, &value, size) ? value : 0;
}

/* Where the offset that lies there leads; or 0. */
static uint64_t follow(struct flatbuffer *buffer, uint64_t at)
{
    uint64_t distance = number_at(buffer, at, OFFSET_SIZE);
    if (!distance)
        note_damage(buffer, at);
    return distance && flatbuffer_holds(buffer, at + distance, OFFSET_SIZE) ? at + distance : 0;
}

static struct flat_table table_at(struct flatbuffer *buffer, uint64_t at)
{
    if (!at)
        return (struct flat_table){buffer};
    int64_t vtable = (int64_t)at - (int32_t)number_at(buffer, at, sizeof(int32_t));
    uint64_t size = vtable < 0 ? 0 : number_at(buffer, (uint64_t)vtable, sizeof(uint16_t));
    if (size < VTABLE_HEADER_SIZE || size % 2 || (uint64_t)vtable == at) {
        note_damage(buffer, at);
        return (struct flat_table){buffer};
    }
    /* A cut shows even if it spares the fields that are read. */
    flatbuffer_holds(buffer, at, number_at(buffer, (uint64_t)vtable + 2, sizeof(uint16_t)));
    return (struct flat_table){buffer, at, (uint64_t)vtable,
                               (unsigned)(size - VTABLE_HEADER_SIZE) / sizeof(uint16_t)};
}

struct flat_table flat_root(struct flatbuffer *buffer)
{
    return table_at(buffer, follow(buffer, 0));
}

/* 0 if the table lacks it. */
static uint64_t field_at(struct flat_table table, unsigned field)
{
    if (field >= table.field_count)
        return 0;
    uint64_t slot = table.vtable + VTABLE_HEADER_SIZE + field * sizeof(uint16_t);
    uint64_t within = number_at(table.buffer, slot, sizeof(uint16_t));
    return within ? table.at + within : 0;
}

static uint64_t follow_field(struct flat_table table, unsigned field)
{
    uint64_t at = field_at(table, field);
    return at ? follow(table.buffer, at) : 0;
}

bool flat_has(struct flat_table table, unsigned field)
{
    return field_at(table, field);
}

uint64_t flat_number(struct flat_table table, unsigned field, size_t size)
{
    uint64_t at = field_at(table, field);
    return at ? number_at(table.buffer, at, size) : 0;
}

struct flat_table flat_child(struct flat_table table, unsigned field)
{
    return table_at(table.buffer, follow_field(table, field));
}

static struct flat_vector claimed_vector(struct flat_table table, unsigned field)
{
    uint64_t at = follow_field(table, field);
    return at ? (struct flat_vector){table.buffer, at + OFFSET_SIZE,
                                     number_at(table.buffer, at, OFFSET_SIZE)}
              : (struct flat_vector){table.buffer};
}

struct flat_vector flat_vector(struct flat_table table, unsigned field, size_t item_size)
{
    struct flat_vector vector = claimed_vector(table, field);
    if (!flatbuffer_holds(table.buffer, vector.at, vector.count * item_size))
        vector.count = 0;
    return vector;
}

struct region flat_bytes(struct flat_table table, unsigned field)
{
    struct flat_vector bytes = claimed_vector(table, field);
    struct region whole = table.buffer->region;
    return (struct region){whole.source, whole.offset + bytes.at, bytes.count};
}

struct span flat_string(struct flat_table table, unsigned field, size_t most, struct arena *arena)
{
    struct flat_vector bytes = flat_vector(table, field, 1);
    size_t size = MIN(bytes.count, most);
    if (!size || table.buffer->failed)
        return SPAN("");
    char *text = ARENA_NEW(arena, char, size, table.buffer->error);
    return flatbuffer_require(table.buffer, text) && copy_out(table.buffer, bytes.at, text, size)
               ? (struct span){text, size}
               : SPAN("");
}

void flat_reject(struct flat_vector vector)
{
    note_damage(vector.buffer, vector.at);
}

static bool has_item(struct flat_vector vector, size_t index)
{
    if (index >= vector.count)
        flat_reject(vector);
    return index < vector.count;
}

struct flat_table flat_table_at(struct flat_vector tables, size_t index)
{
    uint64_t at =
        has_item(tables, index) ? follow(tables.buffer, tables.at + index * OFFSET_SIZE) : 0;
    return table_at(tables.buffer, at);
}

uint64_t flat_number_at(struct flat_vector numbers, size_t index, size_t size)
{
    return has_item(numbers, index) ? number_at(numbers.buffer, numbers.at + index * size, size)
                                    : 0;
}

float flat_float_at(struct flat_vector floats, size_t index)
{
    float value;
    uint32_t bits = (uint32_t)flat_number_at(floats, index, sizeof value);
    memcpy(&value, &bits, sizeof value);
    return value;
}
