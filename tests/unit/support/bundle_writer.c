#include "bundle_writer.h"

#include "../../fuzz/table_writer.h"
#include "base/crc32c.h"
#include "formats/protobuf/wire.h"

#include "check.h"
#include "files.h"

enum entry_field {
    ENTRY_DTYPE = 1,
    ENTRY_SHAPE = 2,
    ENTRY_OFFSET = 4,
    ENTRY_SIZE = 5,
    ENTRY_CRC = 6,
    ENTRY_SLICE = 7
};

struct entry {
    struct span key;
    struct span value;
};

static void add_number(struct buffer *out, uint32_t field, uint64_t value)
{
    buffer_add_varint(out, VARINT_TAG(field));
    buffer_add_varint(out, value);
}

/* Empties the message. */
static void add_message(struct buffer *out, uint32_t field, struct buffer *message)
{
    buffer_add_varint(out, BYTES_TAG(field));
    buffer_add_varint(out, message->size);
    buffer_add_span(out, buffer_span(message));
    message->size = 0;
}

static void add_type(struct buffer *entry, uint32_t dtype, struct shape shape)
{
    AUTO(buffer_free) struct buffer dims = {0};
    AUTO(buffer_free) struct buffer dim = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        add_number(&dim, 1, (uint64_t)shape.dims[axis]);
        add_message(&dims, 2, &dim);
    }
    add_number(entry, ENTRY_DTYPE, dtype);
    add_message(entry, ENTRY_SHAPE, &dims);
}

static void keep_entry(struct bundle_writer *writer, struct span key, const struct buffer *value)
{
    struct error error;
    struct entry entry = {key, buffer_span(value)};
    assert_succeeds(arena_keep(&writer->arena, &entry.key, &error));
    assert_succeeds(arena_keep(&writer->arena, &entry.value, &error));
    BUFFER_PUSH(&writer->entries, entry);
}

/* Returns the checksum for the entry. */
static uint32_t store_strings(struct buffer *shard, const struct span *strings, size_t count)
{
    uint32_t crc = 0;
    for (size_t i = 0; i < count; i++) {
        buffer_add_varint(shard, strings[i].size);
        crc = crc32c(crc, &strings[i].size, sizeof(uint32_t));
    }
    size_t rest = shard->size;
    buffer_add_integer(shard, crc32c_mask(crc), sizeof crc);
    for (size_t i = 0; i < count; i++)
        buffer_add_span(shard, strings[i]);
    return crc32c(crc, shard->data + rest, shard->size - rest);
}

static size_t element_size(uint32_t dtype)
{
    return dtype == DTYPE_STRING ? sizeof(struct span) : dtype_of(dtype)->size;
}

static size_t count_elements(struct shape shape)
{
    uint64_t count;
    assert_true(shape_elements(shape, &count));
    return count;
}

void bundle_add(struct bundle_writer *writer, struct span key, uint32_t dtype, struct shape shape,
                const void *elements)
{
    size_t offset = writer->shard.size;
    size_t count = count_elements(shape);
    uint32_t crc;
    if (dtype == DTYPE_STRING) {
        crc = store_strings(&writer->shard, elements, count);
    } else {
        buffer_add(&writer->shard, elements, count * element_size(dtype));
        crc = crc32c(0, elements, count * element_size(dtype));
    }
    AUTO(buffer_free) struct buffer entry = {0};
    add_type(&entry, dtype, shape);
    add_number(&entry, ENTRY_OFFSET, offset);
    add_number(&entry, ENTRY_SIZE, writer->shard.size - offset);
    buffer_add_varint(&entry, WIRE_TAG(ENTRY_CRC, WIRE_FIXED32));
    buffer_add_integer(&entry, crc32c_mask(crc), sizeof crc);
    keep_entry(writer, key, &entry);
}

/* One element at a time, so that it shares no idea with the code that joins boxes. */
static void gather(struct buffer *out, struct shape whole, struct shape part, const struct box *box,
                   const char *elements, size_t size)
{
    for (size_t n = 0, count = count_elements(part); n < count; n++) {
        size_t position = 0;
        size_t stride = 1;
        size_t rest = n;
        for (int axis = whole.rank - 1; axis >= 0; axis--) {
            position += stride * ((size_t)box->axes[axis].start + rest % (size_t)part.dims[axis]);
            rest /= (size_t)part.dims[axis];
            stride *= (size_t)whole.dims[axis];
        }
        buffer_add(out, elements + position * size, size);
    }
}

static void add_slice(struct bundle_writer *writer, struct buffer *parent, struct span name,
                      uint32_t dtype, struct shape shape, const void *elements,
                      const struct box *box)
{
    Tf__Extent extents[MOST_AXES];
    Tf__Extent *pointers[MOST_AXES];
    int64_t dims[MOST_AXES];
    for (int axis = 0; axis < shape.rank; axis++) {
        dims[axis] = box->axes[axis].length;
        extents[axis] = (Tf__Extent)TF__EXTENT__INIT;
        extents[axis].has_start = true;
        extents[axis].start = box->axes[axis].start;
        /* A whole axis has two spellings, so use each on every other axis. */
        extents[axis].has_length = dims[axis] != shape.dims[axis] || axis % 2;
        extents[axis].length = extents[axis].has_length ? dims[axis] : 0;
        pointers[axis] = &extents[axis];
    }
    Tf__Slice slice = TF__SLICE__INIT;
    slice.n_extent = (size_t)shape.rank;
    slice.extent = pointers;

    AUTO(buffer_free) struct buffer packed = {0};
    char *room = buffer_room(&packed, protobuf_c_message_get_packed_size(&slice.base));
    packed.size = protobuf_c_message_pack(&slice.base, (uint8_t *)room);
    add_message(parent, ENTRY_SLICE, &packed);

    AUTO(buffer_free) struct buffer key = {0};
    AUTO(buffer_free) struct buffer part = {0};
    struct shape part_shape = {dims, shape.rank};
    slice_key(&key, name, &slice);
    gather(&part, shape, part_shape, box, elements, element_size(dtype));
    bundle_add(writer, buffer_span(&key), dtype, part_shape, buffer_span(&part).data);
}

void bundle_add_sliced(struct bundle_writer *writer, struct span key, uint32_t dtype,
                       struct shape shape, const void *elements, const struct box *boxes,
                       size_t box_count)
{
    AUTO(buffer_free) struct buffer entry = {0};
    add_type(&entry, dtype, shape);
    for (size_t i = 0; i < box_count; i++)
        add_slice(writer, &entry, key, dtype, shape, elements, &boxes[i]);
    keep_entry(writer, key, &entry);
}

static void write_with_suffix(const char *prefix, const char *suffix, const struct buffer *content)
{
    AUTO(buffer_free) struct buffer path = {0};
    buffer_printf(&path, "%s%s", prefix, suffix);
    file_write(buffer_text(&path), buffer_span(content));
}

void bundle_write(struct bundle_writer *writer, const char *prefix)
{
    struct entry *entries = BUFFER_ITEMS(&writer->entries, struct entry);
    size_t count = BUFFER_COUNT(&writer->entries, struct entry);
    sort_items(entries, count, sizeof *entries, span_order);

    AUTO(buffer_free) struct buffer index = {0};
    struct table_writer table = {.out = &index};
    plain_table_add(&table, SPAN(""), SPAN("\x08\x01\x1a\x02\x08\x01"));
    for (size_t i = 0; i < count; i++)
        plain_table_add(&table, entries[i].key, entries[i].value);
    plain_table_finish(&table);

    write_with_suffix(prefix, ".data-00000-of-00001", &writer->shard);
    write_with_suffix(prefix, ".index", &index);
    arena_free(&writer->arena);
    buffer_free(&writer->entries);
    buffer_free(&writer->shard);
}
