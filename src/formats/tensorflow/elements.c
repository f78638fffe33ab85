#include "formats/tensorflow/elements.h"

#include "base/crc32c.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/types.h"

#define MARK_SPACING 512
#define CHECKSUM_SIZE 4

static enum wire_type listed_type(const struct dtype *dtype)
{
    switch (tf_value_field(dtype)) {
    case TENSOR_FLOATS:
    case TENSOR_COMPLEX64:
        return WIRE_FIXED32;
    case TENSOR_DOUBLES:
    case TENSOR_COMPLEX128:
        return WIRE_FIXED64;
    default:
        return dtype->size ? WIRE_VARINT : WIRE_BYTES;
    }
}

static struct wire rest_of(const struct elements *elements, struct reader *reader, uint64_t at)
{
    return (struct wire){reader, at, elements->region.offset + elements->region.size};
}

/* Numbers may be packed, one to a field, or both in turn. False at the end, too. */
static bool next_number(const struct elements *elements, struct reader *reader,
                        struct element_cursor *cursor, uint64_t *bits)
{
    uint32_t number = elements->value_field;
    enum wire_type type = elements->value_type;
    while (cursor->at >= cursor->other) {
        struct wire message = rest_of(elements, reader, cursor->at);
        struct field field;
        if (!wire_next(&message, &field))
            return false;
        bool packed = field.tag == BYTES_TAG(number);
        *cursor = (struct element_cursor){packed ? field.body.at : message.at, message.at};
        if (field.tag == WIRE_TAG(number, type)) {
            *bits = field.value;
            return true;
        }
    }
    struct wire packed = {reader, cursor->at, cursor->other};
    bool read = wire_number(&packed, type, bits);
    cursor->at = packed.at;
    return read;
}

static bool next_fixed(const struct elements *elements, struct reader *reader,
                       struct element_cursor *cursor, char *out)
{
    size_t parts = dtype_parts(elements->dtype);
    size_t part_size = elements->dtype->size / parts;
    for (size_t part = 0; part < parts; part++) {
        uint64_t bits;
        if (!next_number(elements, reader, cursor, &bits))
            return false;
        if (elements->dtype->kind == KIND_BOOL)
            bits = bits != 0;
        memcpy(out + part * part_size, &bits, part_size);
    }
    return true;
}

/* False at the end of listed strings, too. */
static bool next_string(const struct elements *elements, struct reader *reader,
                        struct element_cursor *cursor, struct region *string)
{
    struct wire rest = rest_of(elements, reader, cursor->at);
    struct wire body;
    uint64_t size;
    if (elements->encoding == ENCODING_LISTED) {
        if (!wire_next_body(&rest, elements->value_field, &body))
            return false;
    } else if (elements->encoding == ENCODING_VARIANTS) {
        if (!wire_varint(&rest, &size) || !wire_take(&rest, size, &body) ||
            !wire_take(&rest, CHECKSUM_SIZE, &body))
            return false;
        body.at = cursor->at; /* a variant is served as stored, with its length and checksum */
    } else {
        struct wire bytes = rest_of(elements, reader, cursor->other);
        if (!wire_varint(&rest, &size) || !wire_take(&bytes, size, &body))
            return false;
        cursor->other = bytes.at;
    }
    cursor->at = rest.at;
    *string = wire_region(body);
    return true;
}

/* Steps over one element of any kind, and gives its size if that varies. */
static bool step(const struct elements *elements, struct reader *reader,
                 struct element_cursor *cursor, uint64_t *size)
{
    char element[16];
    struct region string = {0};
    bool found = elements->dtype->size ? next_fixed(elements, reader, cursor, element)
                                       : next_string(elements, reader, cursor, &string);
    *size = string.size;
    return found;
}

/* Counts up to `most` elements from the cursor, and leaves it after them. */
static bool survey(struct elements *elements, struct reader *reader, struct element_cursor *cursor,
                   uint64_t most, struct arena *arena)
{
    AUTO(buffer_free) struct buffer marks = {0};
    for (uint64_t size; elements->count < most; elements->count++) {
        if (elements->count % MARK_SPACING == 0)
            BUFFER_PUSH(&marks, *cursor);
        if (!step(elements, reader, cursor, &size))
            break;
        elements->bytes += size;
        elements->longest = MAX(elements->longest, size);
        elements->last_size = size;
    }
    if (reader->failed)
        return false;
    elements->marks = arena_adopt(arena, &marks, reader->error);
    return reader_require(reader, elements->marks);
}

static bool survey_strings(struct elements *elements, struct reader *reader, uint64_t count,
                           struct arena *arena)
{
    struct wire rest = wire_on(reader, elements->region);
    struct wire checksum;
    for (uint64_t i = 0, size; i < count; i++)
        if (!wire_varint(&rest, &size))
            return false;
    if (elements->encoding == ENCODING_BUNDLE_STRINGS &&
        !wire_take(&rest, CHECKSUM_SIZE, &checksum))
        return false;
    struct element_cursor cursor = {elements->region.offset, rest.at};
    return survey(elements, reader, &cursor, count, arena) &&
           (cursor.other == rest.end || reader_damaged(reader, elements->region.offset,
                                                       "the lengths of strings do not add up"));
}

bool elements_in_bundle(struct elements *elements, struct region region, const struct dtype *dtype,
                        uint64_t count, struct arena *arena, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(region.source, error);
    *elements = (struct elements){region, dtype, ENCODING_BUNDLE_STRINGS};
    if (dtype->kind == KIND_STRING)
        return survey_strings(elements, &reader, count, arena);
    elements->encoding = ENCODING_VARIANTS;
    return survey(elements, &reader, &(struct element_cursor){region.offset, 0}, count, arena);
}

/* Whether the values are one packed run of what are already the elements' bytes. */
static bool find_plain_run(struct wire tensor, const struct dtype *dtype, struct wire *run)
{
    enum wire_type type = listed_type(dtype);
    if (tf_value_field(dtype) == TENSOR_FLOAT8S) {
        *run = wire_find(tensor, TENSOR_FLOAT8S);
        return true;
    }
    if (type != WIRE_FIXED32 && type != WIRE_FIXED64)
        return false;
    bool found = false;
    for (struct field field; wire_next(&tensor, &field);) {
        if (field_number(&field) != tf_value_field(dtype))
            continue;
        if (found || field_type(&field) != WIRE_BYTES || wire_size(field.body) % dtype->size)
            return false;
        *run = field.body;
        found = true;
    }
    return found;
}

bool elements_in_proto(struct elements *elements, struct region tensor, const struct dtype *dtype,
                       uint64_t count, struct arena *arena, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(tensor.source, error);
    struct wire run = wire_find(wire_on(&reader, tensor), TENSOR_CONTENT);
    if (wire_size(run) && !dtype->size) {
        *elements = (struct elements){wire_region(run), dtype, ENCODING_STRINGS};
        return survey_strings(elements, &reader, count, arena);
    }
    if (wire_size(run) && wire_size(run) != count * dtype->size)
        return reader_damaged(&reader, run.at, "a tensor's content does not fit its shape");
    if (dtype->size && (wire_size(run) || find_plain_run(wire_on(&reader, tensor), dtype, &run))) {
        *elements = (struct elements){wire_region(run), dtype, ENCODING_PLAIN,
                                      MIN(count, wire_size(run) / dtype->size)};
        return !reader.failed;
    }
    *elements =
        (struct elements){tensor, dtype, ENCODING_LISTED, .value_field = tf_value_field(dtype),
                          .value_type = listed_type(dtype)};
    return survey(elements, &reader, &(struct element_cursor){tensor.offset, 0}, count, arena);
}

static bool fail_vanished(struct reader *reader, const struct element_cursor *cursor)
{
    return reader_damaged(reader, cursor->at, "a tensor's values end early");
}

bool elements_seek(const struct elements *elements, struct reader *reader, uint64_t index,
                   struct element_cursor *cursor)
{
    *cursor = elements->marks[index / MARK_SPACING];
    for (uint64_t skipped = 0, size; skipped < index % MARK_SPACING; skipped++)
        if (!step(elements, reader, cursor, &size))
            return fail_vanished(reader, cursor);
    return true;
}

bool elements_next_string(const struct elements *elements, struct reader *reader,
                          struct element_cursor *cursor, struct region *string)
{
    return next_string(elements, reader, cursor, string) || fail_vanished(reader, cursor);
}

bool elements_read(const struct elements *elements, uint64_t first, size_t count, void *out,
                   struct error *error)
{
    struct region region = elements->region;
    size_t size = elements->dtype->size;
    if (elements->encoding == ENCODING_PLAIN)
        return source_read(region.source, region.offset + first * size, out, count * size, error);
    AUTO(reader_free) struct reader reader = reader_on(region.source, error);
    struct element_cursor cursor;
    if (!elements_seek(elements, &reader, first, &cursor))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!next_fixed(elements, &reader, &cursor, (char *)out + i * size))
            return fail_vanished(&reader, &cursor);
    return true;
}

/* Lengths enter a checksum as integers of the writer's machine, not as the stored varints. */
static uint32_t add_length(uint32_t crc, uint64_t length, size_t width, bool big_endian)
{
    if (big_endian)
        length = __builtin_bswap64(length) >> (64 - 8 * width);
    return crc32c(crc, &length, width);
}

bool elements_bundle_crc32c(const struct elements *elements, bool big_endian, uint32_t *crc,
                            struct error *error)
{
    const struct source *source = elements->region.source;
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    struct wire rest = wire_on(&reader, elements->region);
    bool variants = elements->encoding == ENCODING_VARIANTS;
    *crc = 0;
    for (uint64_t i = 0, length; i < elements->count; i++) {
        struct wire body;
        if (!wire_varint(&rest, &length))
            return false;
        *crc = add_length(*crc, length, variants || length > UINT32_MAX ? 8 : 4, big_endian);
        if (variants && (!wire_take(&rest, length + CHECKSUM_SIZE, &body) ||
                         !source_crc32c(source, body.at, wire_size(body), crc, error)))
            return false;
    }
    return variants || source_crc32c(source, rest.at, wire_size(rest), crc, error);
}
