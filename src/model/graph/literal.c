#include "model/graph/literal.h"

#include "base/crc32c.h"
#include "base/escape.h"
#include "base/real.h"
#include "tensor/quantization.h"
#include "tensor/widen.h"

#include <inttypes.h>

void print_quoted(struct buffer *out, struct span text)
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

void print_key(struct buffer *out, struct span key)
{
    buffer_add_char(out, ' ');
    print_word(out, key);
    buffer_add_char(out, '=');
}

void print_type(struct buffer *out, uint32_t dtype, struct shape shape)
{
    buffer_printf(out, " %s", dtype ? dtype_name(dtype).text : "");
    if (shape.rank == RANK_UNKNOWN)
        buffer_add_text(out, "[...]");
    else
        shape_print(out, shape);
}

/* With a point, so that it cannot be taken for an integer. */
static void print_real(struct buffer *out, double value, bool is_double)
{
    struct real_text real = is_double ? double_shortest(value) : float_shortest((float)value);
    buffer_add_text(out, real.text);
    if (!real.text[strspn(real.text, "-0123456789")])
        buffer_add_text(out, ".0");
}

void print_number(struct buffer *out, const struct dtype *dtype, const void *element)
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

void print_checksum(struct buffer *out, uint32_t crc)
{
    buffer_printf(out, "crc32c:%08" PRIx32, crc);
}

static struct span short_text(struct region bytes, struct reader *reader)
{
    const char *text = bytes.size ? reader_view(reader, bytes.offset, bytes.size) : NULL;
    return text ? (struct span){.data = text, .size = bytes.size} : SPAN("");
}

uint32_t region_checksum(uint32_t crc, struct region bytes, struct reader *reader)
{
    if (bytes.size <= LITERAL_TEXT) {
        struct span text = short_text(bytes, reader);
        return crc32c(crc, text.data, text.size);
    }
    if (!reader->failed)
        reader_require(
            reader, source_crc32c(reader->source, bytes.offset, bytes.size, &crc, reader->error));
    return crc;
}

void print_string(struct buffer *out, struct region string, struct reader *reader)
{
    if (string.size <= LITERAL_TEXT)
        print_quoted(out, short_text(string, reader));
    else
        print_checksum(out, region_checksum(0, string, reader));
}

bool print_literal_type(struct buffer *out, uint32_t dtype, struct shape shape, bool is_by_value)
{
    uint64_t count;
    bool is_empty = is_by_value && shape_elements(shape, &count) && !count;
    bool shows_shape = is_by_value && !is_empty && shape.rank <= 1;
    bool shows_dtype = dtype == DTYPE_FLOAT32 || dtype == DTYPE_INT32 || dtype == DTYPE_BOOL ||
                       dtype == DTYPE_STRING;
    if (shows_shape && shows_dtype)
        return true;
    buffer_add_text(out, dtype_name(dtype).text);
    if (!shows_shape)
        shape_print(out, shape);
    if (!is_empty)
        buffer_add_char(out, ' ');
    return !is_empty;
}

bool print_tensor(struct buffer *out, const struct tensor *tensor, struct error *error)
{
    if (tensor->fault)
        return fail_with(error, tensor->fault);
    const struct dtype *dtype = tensor_dtype(tensor);
    bool is_by_value = tensor->element_size && tensor->elements <= LITERAL_ELEMENTS;
    if (!print_literal_type(out, tensor->dtype, tensor->shape, is_by_value))
        return true;
    if (!is_by_value) {
        uint32_t crc;
        if (!tensor_crc32c(tensor, &crc, error))
            return false;
        print_checksum(out, crc);
        return true;
    }
    char elements[LITERAL_ELEMENTS * LARGEST_ELEMENT];
    if (!tensor_read(tensor, 0, elements, tensor->elements * dtype->size, error))
        return false;
    buffer_add_text(out, tensor->shape.rank ? "[" : "");
    for (size_t i = 0; i < tensor->elements; i++) {
        buffer_add_text(out, i ? "," : "");
        print_number(out, dtype, elements + i * dtype->size);
    }
    buffer_add_text(out, tensor->shape.rank ? "]" : "");
    return true;
}

static void spill_if_long(struct list_literal *list)
{
    list->is_long |= list->text.size > LITERAL_TEXT;
    if (list->is_long) {
        list->crc = crc32c(list->crc, list->text.data, list->text.size);
        list->text.size = 0;
    }
}

struct buffer *list_literal_next(struct list_literal *list)
{
    spill_if_long(list);
    if (list->text.size || list->is_long)
        buffer_add_char(&list->text, ',');
    return &list->text;
}

void list_literal_end(struct list_literal *list, struct buffer *out)
{
    spill_if_long(list);
    if (list->is_long)
        print_checksum(out, list->crc);
    else
        buffer_printf(out, "[%s]", buffer_text(&list->text));
    out->failed |= list->text.failed;
    buffer_free(&list->text);
}

typedef bool parameter_reader(const struct quantization *quantization, uint64_t first, size_t count,
                              double *out, struct error *error);

static bool print_parameters(struct buffer *out, const struct quantization *quantization,
                             parameter_reader *read, struct error *error)
{
    struct list_literal list = {0};
    bool is_read = true;
    for (size_t i = 0; i < quantization->count && is_read; i++) {
        double value = 0;
        is_read = read(quantization, i, 1, &value, error);
        struct buffer *item = quantization->count == 1 ? out : list_literal_next(&list);
        buffer_add_text(item, float_shortest((float)value).text);
    }
    if (quantization->count != 1)
        list_literal_end(&list, out);
    return is_read;
}

bool print_quantization(struct buffer *out, const struct quantization *quantization,
                        struct error *error)
{
    print_key(out, SPAN("scale"));
    if (!print_parameters(out, quantization, quantization_scales, error))
        return false;
    print_key(out, SPAN("zero_point"));
    return print_parameters(out, quantization, quantization_zero_points, error);
}
