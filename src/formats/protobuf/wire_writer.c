#include "formats/protobuf/wire_writer.h"

#define LONGEST_VARINT 10

void wire_add_number(struct buffer *out, uint32_t number, uint64_t value)
{
    if (!value)
        return;
    buffer_add_varint(out, VARINT_TAG(number));
    buffer_add_varint(out, value);
}

void wire_add_bytes(struct buffer *out, uint32_t number, struct span bytes)
{
    buffer_add_varint(out, BYTES_TAG(number));
    buffer_add_varint(out, bytes.size);
    buffer_add_span(out, bytes);
}

size_t wire_begin(struct buffer *out, uint32_t number)
{
    buffer_add_varint(out, BYTES_TAG(number));
    return out->size;
}

/* The length is appended, and then changes places with the body. */
void wire_end(struct buffer *out, size_t begun)
{
    char length[LONGEST_VARINT];
    size_t body_size = out->size - begun;
    buffer_add_varint(out, body_size);
    if (out->failed)
        return;
    char *body = out->data + begun;
    size_t length_size = out->size - begun - body_size;
    memcpy(length, body + body_size, length_size);
    memmove(body + length_size, body, body_size);
    memcpy(body, length, length_size);
}
