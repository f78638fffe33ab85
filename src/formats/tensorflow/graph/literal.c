#include "formats/tensorflow/graph/literal.h"

#include "base/crc32c.h"
#include "base/escape.h"
#include "base/interrupt.h"
#include "base/real.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/types.h"
#include "tensor/widen.h"

#include <inttypes.h>

/* What is shown by value. */
#define MOST_ELEMENTS 32
#define MOST_TEXT 400

bool literal_open(struct literal *literal, struct wire tensor, struct arena *scratch)
{
    struct reader *reader = tensor.reader;
    *literal = (struct literal){dtype_from_tf(wire_find_varint(tensor, TENSOR_DTYPE))};
    const struct dtype *dtype = dtype_of(literal->dtype);
    return shape_from_wire(&literal->shape, wire_find(tensor, TENSOR_SHAPE), scratch) &&
           shape_elements(literal->shape, &literal->count) &&
           (dtype->size || dtype->kind == KIND_STRING) &&
           reader_require(reader, elements_in_proto(&literal->elements, wire_region(tensor), dtype,
                                                    literal->count, scratch, reader->error));
}

struct wire literal_string(const struct literal *literal, uint64_t n, struct reader *reader)
{
    const struct elements *elements = &literal->elements;
    struct element_cursor cursor;
    struct region string;
    bool exists = literal->dtype == DTYPE_STRING && n < literal->count && elements->count &&
                  elements_seek(elements, reader, MIN(n, elements->count - 1), &cursor) &&
                  elements_next_string(elements, reader, &cursor, &string);
    return exists ? wire_on(reader, string) : (struct wire){reader};
}

static void print_quoted(struct buffer *out, struct span text)
{
    buffer_add_char(out, '"');
    escape(out, text, ESCAPE_QUOTED);
    buffer_add_char(out, '"');
}

void print_word(struct buffer *out, struct span name)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-";
    size_t size = 0;
    while (size < name.size && name.data[size] && strchr(plain, name.data[size]))
        size++;
    if (size && size == name.size)
        buffer_add_span(out, name);
    else
        print_quoted(out, name);
}

static uint32_t checksum_of(uint32_t crc, struct wire bytes)
{
    struct reader *reader = bytes.reader;
    if (wire_size(bytes) <= MOST_TEXT) {
        struct span text = wire_name(bytes);
        return crc32c(crc, text.data, text.size);
    }
    if (!reader->failed)
        reader_require(
            reader, source_crc32c(reader->source, bytes.at, wire_size(bytes), &crc, reader->error));
    return crc;
}

static void print_checksum(struct buffer *out, uint32_t crc)
{
    buffer_printf(out, "crc32c:%08" PRIx32, crc);
}

static void print_string(struct buffer *out, struct wire string)
{
    if (wire_size(string) <= MOST_TEXT)
        print_quoted(out, wire_name(string));
    else
        print_checksum(out, checksum_of(0, string));
}

static uint32_t checksum_of_strings(const struct literal *literal, struct reader *reader)
{
    const struct elements *elements = &literal->elements;
    struct element_cursor cursor;
    struct region string = {0};
    uint32_t last = crc32c(0, &string.size, sizeof string.size);
    uint32_t crc = 0;
    for (uint64_t i = 0;
         i < elements->count && (i || elements_seek(elements, reader, 0, &cursor)) &&
         elements_next_string(elements, reader, &cursor, &string);
         i++) {
        last = checksum_of(crc32c(0, &string.size, sizeof string.size), wire_on(reader, string));
        crc = crc32c(crc, &last, sizeof last);
    }
    uint64_t repeats = literal->count - elements->count;
    return crc32c_join(crc, crc32c_repeat(crc32c(0, &last, sizeof last), sizeof last, repeats),
                       repeats * sizeof last);
}

static uint32_t checksum_of_numbers(const struct literal *literal, struct reader *reader)
{
    const struct elements *elements = &literal->elements;
    size_t size = elements->dtype->size;
    char block[32 * KIB];
    char last[LARGEST_ELEMENT] = {0};
    uint32_t crc = 0;
    for (uint64_t at = 0, count; at < elements->count; at += count) {
        count = MIN(elements->count - at, sizeof block / size);
        if (!reader_require(reader, keep_going(reader->error) &&
                                        elements_read(elements, at, count, block, reader->error)))
            return 0;
        crc = crc32c(crc, block, count * size);
        memcpy(last, block + (count - 1) * size, size);
    }
    uint64_t repeats = literal->count - elements->count;
    return crc32c_join(crc, crc32c_repeat(crc32c(0, last, size), size, repeats), repeats * size);
}

/* With a point, so that it cannot be taken for an integer. */
static void print_real(struct buffer *out, double value, bool is_double)
{
    struct real_text real = is_double ? double_shortest(value) : float_shortest((float)value);
    buffer_add_text(out, real.text);
    if (!real.text[strspn(real.text, "-0123456789")])
        buffer_add_text(out, ".0");
}

static void print_number(struct buffer *out, const struct dtype *dtype, const char *element)
{
    if (dtype->kind == KIND_FLOAT || dtype->kind == KIND_COMPLEX) {
        double parts[2];
        widen_to_doubles(dtype, element, dtype_parts(dtype), parts);
        for (size_t i = 0; i < dtype_parts(dtype); i++) {
            buffer_add_text(out, i ? "+" : "");
            print_real(out, parts[i], dtype->size / dtype_parts(dtype) == sizeof(double));
            buffer_add_text(out, i ? "j" : "");
        }
        return;
    }
    __int128 integer = widen_integer(dtype, element);
    if (dtype->kind == KIND_BOOL)
        buffer_add_text(out, integer ? "true" : "false");
    else if (integer < 0)
        buffer_printf(out, "%" PRId64, (int64_t)integer);
    else
        buffer_add_decimal(out, (uint64_t)integer);
}

static void print_elements(struct buffer *out, const struct literal *literal, struct reader *reader)
{
    const struct elements *elements = &literal->elements;
    size_t size = elements->dtype->size;
    char numbers[MOST_ELEMENTS * LARGEST_ELEMENT] = {0};
    if (size && elements->count)
        reader_require(reader, elements_read(elements, 0, elements->count, numbers, reader->error));
    buffer_add_text(out, literal->shape.rank ? "[" : "");
    for (uint64_t i = 0; i < literal->count; i++) {
        buffer_add_text(out, i ? "," : "");
        if (size)
            print_number(out, elements->dtype, numbers + MIN(i, elements->count - 1) * size);
        else
            print_string(out, literal_string(literal, i, reader));
    }
    buffer_add_text(out, literal->shape.rank ? "]" : "");
}

void print_tensor_literal(struct buffer *out, struct wire tensor, struct arena *scratch)
{
    struct reader *reader = tensor.reader;
    struct literal literal;
    bool is_known = literal_open(&literal, tensor, scratch);
    bool is_small = is_known && literal.count <= MOST_ELEMENTS &&
                    (literal.elements.dtype->size || literal.elements.longest <= MOST_TEXT);
    bool shows_shape = is_small && literal.count && literal.shape.rank <= 1;
    bool shows_dtype = literal.dtype == DTYPE_FLOAT32 || literal.dtype == DTYPE_INT32 ||
                       literal.dtype == DTYPE_BOOL || literal.dtype == DTYPE_STRING;
    if (!shows_shape || !shows_dtype) {
        buffer_add_text(out, dtype_name(literal.dtype).text);
        if (!shows_shape)
            shape_print(out, literal.shape);
        if (is_small && !literal.count)
            return;
        buffer_add_char(out, ' ');
    }
    if (is_small)
        print_elements(out, &literal, reader);
    else if (!is_known)
        print_checksum(out, checksum_of(0, tensor));
    else if (literal.dtype == DTYPE_STRING)
        print_checksum(out, checksum_of_strings(&literal, reader));
    else
        print_checksum(out, checksum_of_numbers(&literal, reader));
}

/* A field of an AttrValue, or of its list, which numbers them alike. */
static void print_item(struct buffer *out, const struct field *field, struct arena *scratch)
{
    struct shape shape;
    float real;
    memcpy(&real, &field->value, sizeof real);
    switch (field_number(field)) {
    case ATTR_INTEGER:
        buffer_printf(out, "%" PRId64, (int64_t)field->value);
        break;
    case ATTR_FLOAT:
        buffer_add_text(out, float_shortest(real).text);
        break;
    case ATTR_BOOL:
        buffer_add_text(out, field->value ? "true" : "false");
        break;
    case ATTR_TYPE:
        buffer_add_text(out, dtype_name(dtype_from_tf(field->value)).text);
        break;
    case ATTR_SHAPE:
        shape_from_wire(&shape, field->body, scratch);
        shape_print(out, shape);
        break;
    case ATTR_TENSOR:
        print_tensor_literal(out, field->body, scratch);
        break;
    case ATTR_FUNCTION:
        print_word(out, wire_name(wire_find(field->body, FUNCTION_CALL_NAME)));
        break;
    default:
        print_string(out, field->body);
    }
}

bool attribute_list_next(struct attribute_list *list, struct field *item)
{
    while (!wire_size(list->packed)) {
        if (!wire_next(&list->rest, item))
            return false;
        uint32_t number = field_number(item);
        if (field_type(item) != WIRE_BYTES || number < ATTR_INTEGER || number > ATTR_TYPE)
            return true;
        list->packed = item->body;
        list->tag = WIRE_TAG(number, number == ATTR_FLOAT ? WIRE_FIXED32 : WIRE_VARINT);
    }
    *item = (struct field){list->tag, .body = {list->packed.reader}};
    return wire_number(&list->packed, field_type(item), &item->value);
}

static void print_list(struct buffer *out, struct wire items, struct arena *scratch)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct attribute_list list = {items};
    uint32_t crc = 0;
    bool is_long = false;
    for (struct field item; attribute_list_next(&list, &item);) {
        buffer_add_text(&text, text.size || is_long ? "," : "");
        print_item(&text, &item, scratch);
        if ((is_long |= text.size > MOST_TEXT)) {
            crc = crc32c(crc, text.data, text.size);
            text.size = 0;
        }
    }
    out->failed |= text.failed;
    if (is_long)
        print_checksum(out, crc);
    else
        buffer_printf(out, "[%s]", buffer_text(&text));
}

void print_attribute_literal(struct buffer *out, struct wire value, struct arena *scratch)
{
    size_t start = out->size;
    for (struct field field; wire_next(&value, &field);) {
        out->size = start; /* the last one counts */
        if (field.tag == BYTES_TAG(ATTR_LIST))
            print_list(out, field.body, scratch);
        else
            print_item(out, &field, scratch);
    }
}
