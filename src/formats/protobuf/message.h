/* Decodes small messages whole with protobuf-c, within bounds that it does not keep itself. */
#pragma once

#include "formats/protobuf/wire.h"

#include <protobuf-c/protobuf-c.h>

/* Walks a message to its leaves. Fails the reader if it is malformed or nests past the limit. */
bool message_check(struct wire message, const ProtobufCMessageDescriptor *type);

/* The message, allocated in the arena; or NULL, with the reader failed. */
void *message_unpack(struct wire message, const ProtobufCMessageDescriptor *type,
                     struct arena *arena);

/* The same without the walk, for a type that cannot contain itself. */
void *message_unpack_flat(struct wire message, const ProtobufCMessageDescriptor *type,
                          struct arena *arena);

/* How one value of the field is stored when it is not packed. */
enum wire_type wire_type_of(const ProtobufCFieldDescriptor *field);

static inline struct span span_of_bytes(ProtobufCBinaryData bytes)
{
    return bytes.len ? (struct span){(const char *)bytes.data, bytes.len} : SPAN("");
}
