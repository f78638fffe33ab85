/* Appends fields in protobuf's wire format. */
#pragma once

#include "formats/protobuf/wire.h"

/* Zero is left out, as it is in proto3. */
void wire_add_number(struct buffer *out, uint32_t number, uint64_t value);

void wire_add_bytes(struct buffer *out, uint32_t number, struct span bytes);

/* What is appended between these two is the body of a string or a message. */
size_t wire_begin(struct buffer *out, uint32_t number);
void wire_end(struct buffer *out, size_t begun);
