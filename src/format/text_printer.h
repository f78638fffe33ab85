/* Prints a message in protobuf's text format, led by descriptors. */
#pragma once

#include "format/wire.h"

#include <protobuf-c/protobuf-c.h>

/* A field a line. Large values give way to a comment, and are not read. */
bool text_print(struct buffer *out, struct wire message, const ProtobufCMessageDescriptor *type);

/* The same on one line, with no newline after it. */
bool text_print_line(struct buffer *out, struct wire message,
                     const ProtobufCMessageDescriptor *type);

/* One number of the field's type, from its bits on the wire. */
void text_print_number(struct buffer *out, const ProtobufCFieldDescriptor *field, uint64_t bits);
