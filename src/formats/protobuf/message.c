#include "formats/protobuf/message.h"

#include "base/limits.h"

enum wire_type wire_type_of(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return WIRE_BYTES;
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_FIXED32:
        return WIRE_FIXED32;
    case PROTOBUF_C_TYPE_DOUBLE:
        return WIRE_FIXED64;
    default:
        return WIRE_VARINT;
    }
}

static bool check_nested(struct wire message, const ProtobufCMessageDescriptor *type, int depth)
{
    if (depth > LIMIT_NESTING)
        return reader_over_limit(message.reader, LIMIT_NESTING, "levels of nesting");
    for (struct field field; wire_next(&message, &field);) {
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(type, field_number(&field));
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE)
            check_nested(field.body, known->descriptor, depth + 1);
    }
    return !message.reader->failed;
}

bool message_check(struct wire message, const ProtobufCMessageDescriptor *type)
{
    return check_nested(message, type, 1);
}

/* Two bytes on the wire can ask for hundreds, so the budget is on what is allocated. */
struct budget {
    struct arena *arena;
    struct reader *reader;
    size_t left;
};

static void *allocate(void *context, size_t size)
{
    struct budget *budget = context;
    if (size > budget->left) {
        reader_over_limit(budget->reader, LIMIT_MESSAGE_BYTES, "bytes in one decoded message");
        return NULL;
    }
    budget->left -= size;
    void *memory = arena_array(budget->arena, size, 1, budget->reader->error);
    reader_require(budget->reader, memory);
    return memory;
}

static void leave_to_arena(void *context, void *memory)
{
}

void *message_unpack_flat(struct wire message, const ProtobufCMessageDescriptor *type,
                          struct arena *arena)
{
    struct reader *reader = message.reader;
    size_t size = wire_size(message);
    if (size > LIMIT_MESSAGE_BYTES)
        reader_over_limit(reader, LIMIT_MESSAGE_BYTES, "bytes in one decoded message");
    const char *bytes = reader->failed ? NULL : reader_view(reader, message.at, size);
    if (!bytes)
        return NULL;
    struct budget budget = {arena, reader, LIMIT_MESSAGE_BYTES};
    ProtobufCAllocator allocator = {allocate, leave_to_arena, &budget};
    void *unpacked = protobuf_c_message_unpack(type, &allocator, size, (const uint8_t *)bytes);
    if (!unpacked)
        reader_damaged(reader, message.at, "a message is malformed");
    return reader->failed ? NULL : unpacked;
}

void *message_unpack(struct wire message, const ProtobufCMessageDescriptor *type,
                     struct arena *arena)
{
    return message_check(message, type) ? message_unpack_flat(message, type, arena) : NULL;
}
