#include "formats/tensorflow/meaning/literal.h"

#include "base/crc32c.h"
#include "base/interrupt.h"
#include "base/real.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/types.h"

#include <inttypes.h>

bool literal_open(struct literal *literal, struct wire tensor, struct arena *scratch)
{
    struct reader *reader = tensor.reader;
    *literal = (struct literal){.dtype = dtype_from_tf(wire_find_varint(tensor, TENSOR_DTYPE))};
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
        last = region_checksum(crc32c(0, &string.size, sizeof string.size), string, reader);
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

static void print_elements(struct buffer *out, const struct literal *literal, struct reader *reader)
{
    const struct elements *elements = &literal->elements;
    size_t size = elements->dtype->size;
    char numbers[LITERAL_ELEMENTS * LARGEST_ELEMENT] = {0};
    if (size && elements->count)
        reader_require(reader, elements_read(elements, 0, elements->count, numbers, reader->error));
    buffer_add_text(out, literal->shape.rank ? "[" : "");
    for (uint64_t i = 0; i < literal->count; i++) {
        buffer_add_text(out, i ? "," : "");
        if (size)
            print_number(out, elements->dtype, numbers + MIN(i, elements->count - 1) * size);
        else
            print_string(out, wire_region(literal_string(literal, i, reader)), reader);
    }
    buffer_add_text(out, literal->shape.rank ? "]" : "");
}

void print_tensor_literal(struct buffer *out, struct wire tensor, struct arena *scratch)
{
    struct reader *reader = tensor.reader;
    struct literal literal;
    bool is_known = literal_open(&literal, tensor, scratch);
    bool is_small = is_known && literal.count <= LITERAL_ELEMENTS &&
                    (literal.elements.dtype->size || literal.elements.longest <= LITERAL_TEXT);
    if (!print_literal_type(out, literal.dtype, literal.shape, is_small))
        return;
    if (is_small)
        print_elements(out, &literal, reader);
    else if (!is_known)
        print_checksum(out, region_checksum(0, wire_region(tensor), reader));
    else if (!literal.elements.dtype->size)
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
        print_string(out, wire_region(field->body), field->body.reader);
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
    struct attribute_list list = {.rest = items};
    struct list_literal literal = {0};
    for (struct field item; attribute_list_next(&list, &item);)
        print_item(list_literal_next(&literal), &item, scratch);
    list_literal_end(&literal, out);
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
