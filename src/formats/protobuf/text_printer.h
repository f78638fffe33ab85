/* Prints a message in protobuf's text format, led by descriptors. */
#pragma once

#include "formats/protobuf/text_dialect.h"
#include "formats/protobuf/wire.h"

/* A field a line. Large values give way to a comment, and are not read. */
bool text_print(struct buffer *out, struct wire message, const ProtobufCMessageDescriptor *type,
                const struct text_dialect *dialect);

/* The same on one line, with no newline after it. */
bool text_print_line(struct buffer *out, struct wire message,
                     const ProtobufCMessageDescriptor *type, const struct text_dialect *dialect);

/* One number of the field's type, from its bits on the wire. */
void text_print_number(struct buffer *out, const ProtobufCFieldDescriptor *field, uint64_t bits);
