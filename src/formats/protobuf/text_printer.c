#include "formats/protobuf/text_printer.h"

#include "base/limits.h"
#include "base/real.h"
#include "formats/protobuf/message.h"

#include <inttypes.h>

/* What is shown of a tensor's values. constants/ has all of them. */
#define MOST_TENSOR_VALUES 32
#define MOST_TENSOR_BYTES 256
/* Indentation makes a deep message a hundred times its size. */
#define MOST_OUTPUT (16 * MIB)

struct printer {
    const struct text_dialect *dialect;
    struct buffer *out;
    size_t start;
    bool one_line;
    int depth;
};

static void begin_line(struct printer *printer)
{
    if (!printer->one_line)
        buffer_add_repeated(printer->out, ' ', 2 * (size_t)printer->depth);
    else if (printer->out->size > printer->start)
        buffer_add_char(printer->out, ' ');
}

static void end_line(struct printer *printer)
{
    if (!printer->one_line)
        buffer_add_char(printer->out, '\n');
}

static void begin_field(struct printer *printer, const ProtobufCFieldDescriptor *field)
{
    begin_line(printer);
    buffer_add_text(printer->out, field->name);
    buffer_add_text(printer->out, field->type == PROTOBUF_C_TYPE_MESSAGE ? " {" : ": ");
}

void text_print_number(struct buffer *out, const ProtobufCFieldDescriptor *field, uint64_t bits)
{
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } real = {bits};
    const ProtobufCEnumValue *named = NULL;
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        named = protobuf_c_enum_descriptor_get_value(field->descriptor, (int32_t)bits);

    if (named)
        buffer_add_text(out, named->name);
    else if (field->type == PROTOBUF_C_TYPE_FLOAT)
        buffer_add_text(out, float_shortest(real.narrow).text);
    else if (field->type == PROTOBUF_C_TYPE_DOUBLE)
        buffer_add_text(out, double_shortest(real.wide).text);
    else if (field->type == PROTOBUF_C_TYPE_BOOL)
        buffer_add_text(out, bits ? "true" : "false");
    else if (field->type == PROTOBUF_C_TYPE_UINT32 || field->type == PROTOBUF_C_TYPE_UINT64)
        buffer_add_decimal(out, bits);
    else
        buffer_printf(out, "%" PRId64,
                      field->type == PROTOBUF_C_TYPE_INT64 ? (int64_t)bits : (int32_t)bits);
}

static void print_string(struct buffer *out, struct span text)
{
    static const char plain[] = "\n\r\t\"'\\";
    static const char letters[] = "nrt\"'\\";
    buffer_add_char(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        const char *special = byte ? strchr(plain, byte) : NULL;
        if (special)
            buffer_printf(out, "\\%c", letters[special - plain]);
        else if (byte < ' ' || byte > '~')
            buffer_printf(out, "\\%03o", byte);
        else
            buffer_add_char(out, (char)byte);
    }
    buffer_add_char(out, '"');
}

static void print_bytes(struct printer *printer, const ProtobufCFieldDescriptor *field,
                        struct wire body, size_t most)
{
    if (wire_size(body) > most) {
        begin_line(printer);
        buffer_printf(printer->out, "# %s: %" PRIu64 " bytes elided", field->name, wire_size(body));
    } else {
        begin_field(printer, field);
        print_string(printer->out, wire_name(body));
    }
    end_line(printer);
}

static void print_number(struct printer *printer, const ProtobufCFieldDescriptor *field,
                         uint64_t bits)
{
    begin_field(printer, field);
    text_print_number(printer->out, field, bits);
    end_line(printer);
}

/* Counts one more value. Returns false, having said so, if the rest of the message is left out. */
static bool has_room(struct printer *printer, uint64_t *values_left)
{
    if (*values_left && printer->out->size - printer->start < MOST_OUTPUT) {
        --*values_left;
        return true;
    }
    begin_line(printer);
    buffer_add_text(printer->out, "# further values elided");
    end_line(printer);
    return false;
}

static bool print_packed(struct printer *printer, const ProtobufCFieldDescriptor *field,
                         struct wire run, uint64_t *values_left)
{
    for (uint64_t bits; wire_size(run) && wire_number(&run, wire_type_of(field), &bits);) {
        if (!has_room(printer, values_left))
            return false;
        print_number(printer, field, bits);
    }
    return true;
}

static void print_fields(struct printer *printer, struct wire message,
                         const ProtobufCMessageDescriptor *type);

static void print_message(struct printer *printer, const ProtobufCFieldDescriptor *field,
                          struct wire body)
{
    begin_field(printer, field);
    end_line(printer);
    if (++printer->depth >= LIMIT_NESTING)
        reader_over_limit(body.reader, LIMIT_NESTING, "levels of nesting");
    print_fields(printer, body, field->descriptor);
    printer->depth--;
    begin_line(printer);
    buffer_add_char(printer->out, '}');
    end_line(printer);
}

static void print_fields(struct printer *printer, struct wire message,
                         const ProtobufCMessageDescriptor *type)
{
    bool is_tensor = type == printer->dialect->tensor;
    uint64_t values_left = is_tensor ? MOST_TENSOR_VALUES : UINT64_MAX;
    for (struct field stored; wire_next(&message, &stored);) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, field_number(&stored));
        if (!field)
            continue;
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        if (field_type(&stored) != wire_type_of(field)) {
            bool packed = repeated && field_type(&stored) == WIRE_BYTES;
            if (packed && !print_packed(printer, field, stored.body, &values_left))
                return;
        } else if (!has_room(printer, repeated ? &values_left : &(uint64_t){1})) {
            return;
        } else if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            print_message(printer, field, stored.body);
        } else if (field->type == PROTOBUF_C_TYPE_BYTES) {
            print_bytes(printer, field, stored.body,
                        is_tensor ? MOST_TENSOR_BYTES : LIMIT_NAME_BYTES);
        } else {
            print_number(printer, field, stored.value);
        }
    }
}

bool text_print(struct buffer *out, struct wire message, const ProtobufCMessageDescriptor *type,
                const struct text_dialect *dialect)
{
    print_fields(&(struct printer){dialect, out, .start = out->size}, message, type);
    return !message.reader->failed;
}

bool text_print_line(struct buffer *out, struct wire message,
                     const ProtobufCMessageDescriptor *type, const struct text_dialect *dialect)
{
    print_fields(&(struct printer){dialect, out, .start = out->size, .one_line = true}, message,
                 type);
    return !message.reader->failed;
}
