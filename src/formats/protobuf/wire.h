/* Walks protobuf's wire format in place, so that nothing is read that is not looked at.
 *
 *     for (struct field field; wire_next(&message, &field);)
 *         if (field.tag == BYTES_TAG(NODE_NAME)) ...
 *     if (reader.failed) ...
 */
#pragma once

#include "io/reader.h"

/* What is left of a range that is being read. */
struct wire {
    struct reader *reader;
    uint64_t at;
    uint64_t end;
};

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

#define WIRE_TAG(number, type) ((uint32_t)(number) << 3 | (type))
#define VARINT_TAG(number) WIRE_TAG(number, WIRE_VARINT)
#define BYTES_TAG(number) WIRE_TAG(number, WIRE_BYTES)

/* Fields of protobuf's own messages: the entry of a map, and Any. */
enum {
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2
};
enum {
    ANY_TYPE_URL = 1,
    ANY_VALUE = 2
};

struct field {
    uint32_t tag;
    uint64_t value;   /* the bits of a number */
    struct wire body; /* of a string or a message */
};

static inline uint32_t field_number(const struct field *field)
{
    return field->tag >> 3;
}

static inline enum wire_type field_type(const struct field *field)
{
    return (enum wire_type)(field->tag & 7);
}

/* The reader must be on the region's source. */
static inline struct wire wire_on(struct reader *reader, struct region region)
{
    return (struct wire){reader, region.offset, region.offset + region.size};
}

static inline uint64_t wire_size(struct wire wire)
{
    return wire.end - wire.at;
}

static inline struct region wire_region(struct wire wire)
{
    return (struct region){wire.reader->source, wire.at, wire_size(wire)};
}

/* These return false when they fail the reader, or when it had failed before. */
bool wire_varint(struct wire *wire, uint64_t *value);
bool wire_number(struct wire *wire, enum wire_type type, uint64_t *value);
bool wire_take(struct wire *wire, uint64_t size, struct wire *taken);

/* Also false at the end of the message. */
bool wire_next(struct wire *message, struct field *field);

/* Moves on to the next string or message with that number. */
bool wire_next_body(struct wire *message, uint32_t number, struct wire *body);

/* The last string or message with that number, as protobuf has it; empty if there is none. */
struct wire wire_find(struct wire message, uint32_t number);

/* The same for a varint; 0 if there is none. */
uint64_t wire_find_varint(struct wire message, uint32_t number);

/* The same for a float. */
float wire_find_float(struct wire message, uint32_t number, float if_absent);

/* A string within the limit for names. Valid until the reader moves; empty if the reader failed. */
struct span wire_name(struct wire body);

/* The same, copied into the arena. */
struct span wire_keep_name(struct wire body, struct arena *arena);

/* The value under a key in a map with string keys. */
bool wire_map_find(struct wire message, uint32_t number, const char *key, struct wire *value);

void buffer_add_varint(struct buffer *out, uint64_t value);
