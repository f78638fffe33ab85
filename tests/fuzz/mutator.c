/* Mutates one field at any depth of a protobuf message, and corrects the lengths around it.
 * Otherwise nearly every change of size would be refused at the outermost level. */
#include "formats/protobuf/wire.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

#define MOST_DEPTH 16
#define MOST_GROWTH 64

static unsigned below(unsigned *seed, size_t bound)
{
    return (unsigned)((size_t)rand_r(seed) % bound);
}

static void mutate_bytes(struct buffer *out, struct span bytes)
{
    char *room = buffer_room(out, bytes.size + MOST_GROWTH);
    if (room) {
        memcpy(room, bytes.data, bytes.size);
        out->size += LLVMFuzzerMutate((uint8_t *)room, bytes.size, bytes.size + MOST_GROWTH);
    }
}

static uint64_t another_number(uint64_t number, unsigned *seed)
{
    uint64_t nudge = (uint64_t)below(seed, 3) - 1;
    switch (below(seed, 4)) {
    case 0:
        return number + nudge;
    case 1:
        return ((uint64_t)1 << below(seed, 64)) + nudge;
    case 2:
        return nudge;
    default:
        return below(seed, 36); /* any dtype */
    }
}

/* False unless the bytes are a message with fields. Long fields are chosen more often. */
static bool choose_field(struct span bytes, unsigned *seed, struct field *chosen,
                         struct span *stored)
{
    struct error error;
    struct source source = source_in_memory(bytes, "input");
    AUTO(reader_free) struct reader reader = reader_on(&source, &error);
    struct wire message = wire_on(&reader, whole_of(&source));
    size_t total = 0;
    size_t start = 0;
    for (struct field field; wire_next(&message, &field); start = message.at) {
        size_t weight = 16 + MIN(message.at - start, 256);
        if (below(seed, total += weight) < weight) {
            *chosen = field;
            *stored = (struct span){bytes.data + start, message.at - start};
        }
    }
    return total && !reader.failed;
}

static void mutate(struct buffer *out, struct span bytes, unsigned *seed, int depth);

static void mutate_field(struct buffer *out, const struct field *field, struct span stored,
                         unsigned *seed, int depth)
{
    struct span body = span_from(stored, stored.size - wire_size(field->body));
    AUTO(buffer_free) struct buffer changed = {0};
    switch (below(seed, 40)) {
    case 0: /* dropped */
        return;
    case 1:
        buffer_add_span(out, stored);
        buffer_add_span(out, stored);
        return;
    case 2: /* joined by a field that the seeds may lack */
        buffer_add_varint(out, VARINT_TAG(1 + below(seed, 8)));
        buffer_add_varint(out, another_number(0, seed));
        buffer_add_span(out, stored);
        return;
    case 3: /* renumbered */
        buffer_add_varint(out, WIRE_TAG(1 + below(seed, 18), field_type(field)));
        buffer_add_span(out, span_from(stored, field->tag < 0x80 ? 1 : 2));
        return;
    }
    if (field_type(field) == WIRE_VARINT) {
        buffer_add_varint(out, field->tag);
        buffer_add_varint(out, another_number(field->value, seed));
    } else if (field_type(field) == WIRE_BYTES) {
        mutate(&changed, body, seed, depth + 1);
        buffer_add_varint(out, field->tag);
        buffer_add_varint(out, changed.size);
        buffer_add_span(out, buffer_span(&changed));
    } else {
        mutate_bytes(out, stored);
    }
}

static void mutate(struct buffer *out, struct span bytes, unsigned *seed, int depth)
{
    struct field field = {0};
    struct span stored = bytes;
    if (depth == MOST_DEPTH || !below(seed, 24) || !choose_field(bytes, seed, &field, &stored)) {
        mutate_bytes(out, bytes);
        return;
    }
    size_t start = (size_t)(stored.data - bytes.data);
    buffer_add_span(out, span_head(bytes, start));
    mutate_field(out, &field, stored, seed, depth);
    buffer_add_span(out, span_from(bytes, start + stored.size));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    AUTO(buffer_free) struct buffer out = {0};
    mutate(&out, (struct span){(const char *)data, size}, &seed, 0);
    if (!out.size || out.size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memcpy(data, out.data, out.size);
    return out.size;
}
