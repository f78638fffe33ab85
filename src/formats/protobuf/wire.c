#include "formats/protobuf/wire.h"

#include "base/limits.h"

#define LONGEST_VARINT 10

__attribute__((noinline)) static bool read_long_varint(struct wire *wire, uint64_t *value)
{
    struct reader *reader = wire->reader;
    *value = 0;
    if (reader->failed)
        return false;
    size_t most = MIN(wire_size(*wire), LONGEST_VARINT);
    const char *bytes = reader_view(reader, wire->at, most);
    for (size_t i = 0; bytes && i < most; i++) {
        *value |= (uint64_t)(bytes[i] & 0x7F) << (7 * i);
        if (!(bytes[i] & 0x80)) {
            wire->at += i + 1;
            return true;
        }
    }
    return reader_damaged(reader, wire->at, "a number has no end");
}

/* Most tags and lengths are one byte, which is in the window already. */
bool wire_varint(struct wire *wire, uint64_t *value)
{
    const struct reader *reader = wire->reader;
    uint64_t within = wire->at - reader->start;
    if (within >= reader->size || wire->at == wire->end || reader->failed ||
        reader->window[within] & 0x80)
        return read_long_varint(wire, value);
    *value = (uint64_t)reader->window[within];
    wire->at++;
    return true;
}

bool wire_take(struct wire *wire, uint64_t size, struct wire *taken)
{
    *taken = (struct wire){wire->reader, wire->at, wire->at};
    if (size > wire_size(*wire)) {
        bool at_file_end = wire->end == wire->reader->source->size;
        return reader_damaged(wire->reader, wire->at,
                              at_file_end ? "it is truncated, or has a wrong length"
                                          : "a length is too large");
    }
    taken->end = wire->at += size;
    return !wire->reader->failed;
}

bool wire_number(struct wire *wire, enum wire_type type, uint64_t *value)
{
    if (type == WIRE_VARINT)
        return wire_varint(wire, value);
    struct wire bytes;
    *value = 0;
    return wire_take(wire, type == WIRE_FIXED32 ? 4 : 8, &bytes) &&
           reader_copy(wire->reader, bytes.at, value, wire_size(bytes));
}

bool wire_next(struct wire *message, struct field *field)
{
    uint64_t start = message->at;
    uint64_t tag;
    if (start == message->end || !wire_varint(message, &tag))
        return false;
    field->tag = (uint32_t)tag;
    field->body = (struct wire){message->reader, message->at, message->at};
    if (tag <= UINT32_MAX && field_number(field) != 0) {
        switch (field_type(field)) {
        case WIRE_BYTES:
            return wire_varint(message, &field->value) &&
                   wire_take(message, field->value, &field->body);
        case WIRE_VARINT:
        case WIRE_FIXED32:
        case WIRE_FIXED64:
            return wire_number(message, field_type(field), &field->value);
        }
    }
    return reader_damaged(message->reader, start, "there is no valid protobuf field");
}

bool wire_next_body(struct wire *message, uint32_t number, struct wire *body)
{
    for (struct field field; wire_next(message, &field);) {
        if (field.tag == BYTES_TAG(number)) {
            *body = field.body;
            return true;
        }
    }
    return false;
}

struct wire wire_find(struct wire message, uint32_t number)
{
    struct wire body = {message.reader, message.at, message.at};
    while (wire_next_body(&message, number, &body)) {
    }
    return body;
}

uint64_t wire_find_varint(struct wire message, uint32_t number)
{
    uint64_t value = 0;
    for (struct field field; wire_next(&message, &field);)
        if (field.tag == VARINT_TAG(number))
            value = field.value;
    return value;
}

float wire_find_float(struct wire message, uint32_t number, float if_absent)
{
    float value = if_absent;
    for (struct field field; wire_next(&message, &field);)
        if (field.tag == WIRE_TAG(number, WIRE_FIXED32))
            memcpy(&value, &field.value, sizeof value);
    return value;
}

struct span wire_name(struct wire body)
{
    if (wire_size(body) > LIMIT_NAME_BYTES)
        reader_over_limit(body.reader, LIMIT_NAME_BYTES, "bytes in a name");
    if (body.reader->failed || !wire_size(body))
        return SPAN("");
    const char *bytes = reader_view(body.reader, body.at, wire_size(body));
    return bytes ? (struct span){bytes, wire_size(body)} : SPAN("");
}

struct span wire_keep_name(struct wire body, struct arena *arena)
{
    struct span name = wire_name(body);
    bool kept =
        name.size && reader_require(body.reader, arena_keep(arena, &name, body.reader->error));
    return kept ? name : SPAN("");
}

bool wire_map_find(struct wire message, uint32_t number, const char *key, struct wire *value)
{
    bool found = false;
    for (struct wire entry; wire_next_body(&message, number, &entry);) {
        if (span_is(wire_name(wire_find(entry, ENTRY_KEY)), key)) {
            *value = wire_find(entry, ENTRY_VALUE);
            found = true;
        }
    }
    return found && !message.reader->failed;
}

void buffer_add_varint(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_add_char(out, (char)(value | 0x80));
    buffer_add_char(out, (char)value);
}
