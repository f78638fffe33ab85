#include "formats/tensorflow/checkpoint/write_bundle.h"

#include "base/crc32c.h"
#include "base/window.h"
#include "formats/protobuf/wire_writer.h"
#include "formats/tensorflow/checkpoint/write_table.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/types.h"
#include "tensor/strings.h"

#define STRING_CHUNK_SIZE (64 * KIB)
#define FORMAT_VERSION 1

/* Numbers come first in the shard. Their places are known beforehand, so all cores write them. */
struct numbers {
    struct bundle_entry **entries; /* by offset; none is empty */
    size_t count;
};

static size_t entry_holding(const struct numbers *numbers, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = numbers->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(numbers->entries[middle]->offset <= offset ? &low : &high) = middle;
    }
    return low;
}

static bool read_numbers(void *context, uint64_t offset, char *out, size_t size,
                         struct error *error)
{
    const struct numbers *numbers = context;
    struct window window = window_on(offset, out, size);
    struct bundle_entry **next = &numbers->entries[entry_holding(numbers, offset)];
    for (window.position = (*next)->offset; !window_is_full(&window); next++) {
        struct bundle_entry *entry = *next;
        struct overlap part = window_claim(&window, entry->size);
        if (!tensor_read(entry->tensor, part.offset, part.out, part.size, error))
            return false;
        entry->crc ^=
            crc32c_share(crc32c(0, part.out, part.size), entry->size - part.offset - part.size);
    }
    return true;
}

/* Strings and variants, whose sizes show only as they are read. */
struct string_writer {
    struct string_reader strings;
    struct appender *file;
    uint32_t crc;
};

static void string_writer_free(struct string_writer *writer)
{
    string_reader_free(&writer->strings);
}

/* Copies the current element. The checksum leaves out its first `unchecked` bytes. */
static bool copy_element(struct string_writer *writer, size_t unchecked, struct error *error)
{
    char chunk[STRING_CHUNK_SIZE];
    uint64_t size = writer->strings.string.size;
    for (uint64_t at = 0; at < size; at += sizeof chunk) {
        struct span part = {chunk, MIN(size - at, sizeof chunk)};
        if (!string_read(&writer->strings, at, chunk, part.size, error) ||
            !appender_add(writer->file, part, error))
            return false;
        part = span_from(part, at ? 0 : unchecked);
        writer->crc = crc32c(writer->crc, part.data, part.size);
    }
    return true;
}

/* All lengths, a checksum of those, and all bytes. Lengths enter checksums as plain integers. */
static bool write_strings(struct string_writer *writer, struct error *error)
{
    AUTO(buffer_free) struct buffer varint = {0};
    uint64_t count = writer->strings.tensor->elements;
    for (uint64_t i = 0; i < count; i++, varint.size = 0) {
        if (!string_seek(&writer->strings, i, error))
            return false;
        uint64_t length = writer->strings.string.size;
        writer->crc = crc32c(writer->crc, &length, length > UINT32_MAX ? 8 : 4);
        buffer_add_varint(&varint, length);
        if (!buffer_ok(&varint, error) || !appender_add(writer->file, buffer_span(&varint), error))
            return false;
    }
    uint32_t of_lengths = crc32c_mask(writer->crc);
    writer->crc = crc32c(writer->crc, &of_lengths, sizeof of_lengths);
    if (!appender_add(writer->file, (struct span){(char *)&of_lengths, sizeof of_lengths}, error))
        return false;
    for (uint64_t i = 0; i < count; i++)
        if (!string_seek(&writer->strings, i, error) || !copy_element(writer, 0, error))
            return false;
    return true;
}

/* A variant is read as it is stored: a length, its bytes, and the checksum so far. */
static bool write_variants(struct string_writer *writer, struct error *error)
{
    for (uint64_t i = 0; i < writer->strings.tensor->elements; i++) {
        if (!string_seek(&writer->strings, i, error))
            return false;
        struct region stored = writer->strings.string;
        AUTO(reader_free) struct reader reader = reader_on(stored.source, error);
        struct wire rest = wire_on(&reader, stored);
        uint64_t length;
        if (!wire_varint(&rest, &length))
            return false;
        writer->crc = crc32c(writer->crc, &length, sizeof length);
        if (!copy_element(writer, rest.at - stored.offset, error))
            return false;
    }
    return true;
}

static bool append_entry(struct bundle_entry *entry, struct appender *file, struct error *error)
{
    AUTO(string_writer_free) struct string_writer writer = {{.tensor = entry->tensor}, file};
    entry->offset = appender_position(file);
    bool written = entry->tensor->dtype == DTYPE_STRING ? write_strings(&writer, error)
                                                        : write_variants(&writer, error);
    entry->size = appender_position(file) - entry->offset;
    entry->crc = writer.crc;
    return written;
}

bool bundle_write_data(struct bundle_entry *entries, size_t count, struct output *output,
                       atomic_uint_least64_t *progress, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct numbers numbers = {ARENA_NEW(&scratch, struct bundle_entry *, count, error)};
    struct payload payload = {0, read_numbers, &numbers};
    if (!numbers.entries)
        return false;
    for (struct bundle_entry *entry = entries; entry < entries + count; entry++) {
        entry->size = entry->tensor->elements * entry->tensor->element_size;
        if (entry->slices.size || !entry->size)
            continue;
        numbers.entries[numbers.count++] = entry;
        entry->offset = payload.size;
        if (!add_fits(payload.size, entry->size, &payload.size))
            return fail(error, ERROR_LIMIT, "%s would be larger than any file; leave tensors out",
                        output->path.data);
    }
    if (!output_fill(output, &payload, progress, error))
        return false;

    AUTO(appender_free) struct appender file = {output, payload.size, progress};
    for (struct bundle_entry *entry = entries; entry < entries + count; entry++)
        if (!entry->tensor->element_size && !append_entry(entry, &file, error))
            return false;
    return appender_flush(&file, error);
}

static void encode_header(struct buffer *out, unsigned shards)
{
    wire_add_number(out, BUNDLE_HEADER_SHARDS, shards);
    size_t version = wire_begin(out, BUNDLE_HEADER_VERSION);
    wire_add_number(out, VERSIONS_PRODUCER, FORMAT_VERSION);
    wire_end(out, version);
}

static void encode_entry(struct buffer *out, const struct bundle_entry *entry)
{
    const struct tensor *tensor = entry->tensor;
    wire_add_number(out, BUNDLE_DTYPE, dtype_to_tf(tensor->dtype));
    size_t shape = wire_begin(out, BUNDLE_SHAPE);
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        size_t dim = wire_begin(out, SHAPE_DIM);
        wire_add_number(out, DIM_SIZE, (uint64_t)tensor->shape.dims[axis]);
        wire_end(out, dim);
    }
    wire_end(out, shape);
    buffer_add_span(out, entry->slices);
    if (entry->slices.size)
        return;
    wire_add_number(out, BUNDLE_OFFSET, entry->offset);
    wire_add_number(out, BUNDLE_SIZE, entry->size);
    buffer_add_varint(out, WIRE_TAG(BUNDLE_CRC32C, WIRE_FIXED32));
    buffer_add_integer(out, crc32c_mask(entry->crc), sizeof(uint32_t));
}

bool bundle_write_index(const struct bundle_entry *entries, size_t count, unsigned shards,
                        struct output *output, struct error *error)
{
    AUTO(table_writer_free) struct table_writer table = {{output}};
    AUTO(buffer_free) struct buffer value = {0};
    encode_header(&value, shards);
    if (!table_writer_add(&table, SPAN(""), buffer_span(&value), error))
        return false;
    for (const struct bundle_entry *entry = entries; entry < entries + count; entry++) {
        value.size = 0;
        encode_entry(&value, entry);
        if (!table_writer_add(&table, entry->key, buffer_span(&value), error))
            return false;
    }
    return buffer_ok(&value, error) && table_writer_finish(&table, error);
}
