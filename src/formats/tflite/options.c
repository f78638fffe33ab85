#include "formats/tflite/options.h"

#include "base/real.h"
#include "formats/tflite/schema.h"
#include "model/graph/literal.h"

#include <inttypes.h>

#define SECOND_UNION 256

enum option_type {
    BOOL,
    INT8,
    UINT8,
    INT32,
    UINT32,
    INT64,
    FLOAT32,
    PADDING,
    ACTIVATION,
    DTYPE,
    SUBGRAPH,
    TEXT,
    LIST_FLAG = 16,
};

#define LIST(type) (LIST_FLAG | (type))

struct option_field {
    const char *name;
    uint8_t number;
    uint8_t type;
    int8_t usual;
};

#define OPTIONS(number, ...) [number] = (const struct option_field[]){__VA_ARGS__, {0}},
static const struct option_field *const tables[] = {
#include "formats/tflite/options.inc"
};

struct op_options op_options_of(struct flat_table op)
{
    static const struct option_field none[1];
    size_t number = flat_number(op, OPERATOR_OPTIONS_KIND, 1);
    unsigned field = number ? OPERATOR_OPTIONS : OPERATOR_LATER_OPTIONS;
    if (!number)
        number = SECOND_UNION + flat_number(op, OPERATOR_LATER_OPTIONS_KIND, 1);
    bool is_known = number < COUNT_OF(tables) && tables[number];
    return (struct op_options){.table = flat_child(op, field),
                               .fields = is_known ? tables[number] : none};
}

static size_t size_of(enum option_type type)
{
    if (type == INT64)
        return sizeof(int64_t);
    return type == INT32 || type == UINT32 || type == FLOAT32 || type == SUBGRAPH ? sizeof(int32_t)
                                                                                  : 1;
}

static int64_t widened(enum option_type type, uint64_t bits)
{
    return type == INT32 ? (int32_t)bits : (int64_t)bits;
}

static int64_t value_of(struct op_options options, const struct option_field *field)
{
    if (!flat_has(options.table, field->number))
        return field->usual;
    return widened(field->type, flat_number(options.table, field->number, size_of(field->type)));
}

static const char *activation_name(int64_t value)
{
    static const char *const names[] = {NULL, "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"};
    return (uint64_t)value < COUNT_OF(names) ? names[value] : NULL;
}

static void print_value(struct buffer *out, enum option_type type, int64_t value)
{
    float real;
    memcpy(&real, &value, sizeof real);
    if (type == FLOAT32)
        buffer_add_text(out, float_shortest(real).text);
    else if (type == BOOL)
        buffer_add_text(out, value ? "true" : "false");
    else if (type == PADDING && value <= 1)
        buffer_add_text(out, value ? "VALID" : "SAME");
    else if (type == ACTIVATION && activation_name(value))
        buffer_add_text(out, activation_name(value));
    else if (type == DTYPE)
        buffer_add_text(out, dtype_name(tflite_dtype((uint32_t)value)).text);
    else
        buffer_printf(out, "%" PRId64, value);
}

static void print_list(struct buffer *out, struct flat_table table,
                       const struct option_field *field)
{
    enum option_type type = field->type & ~LIST_FLAG;
    struct flat_vector items = flat_vector(table, field->number, size_of(type));
    struct list_literal list = {0};
    for (size_t i = 0; i < items.count && !table.buffer->failed; i++)
        print_value(list_literal_next(&list), type,
                    widened(type, flat_number_at(items, i, size_of(type))));
    list_literal_end(&list, out);
}

static void print_text(struct buffer *out, struct flat_table table, unsigned field)
{
    AUTO(reader_free)
    struct reader reader = reader_on(table.buffer->region.source, table.buffer->error);
    print_string(out, flat_bytes(table, field), &reader);
    flatbuffer_require(table.buffer, !reader.failed);
}

bool print_options(struct buffer *out, struct op_options options)
{
    unsigned known_count = 0;
    for (const struct option_field *field = options.fields; field->name; field++) {
        bool is_number = field->type != TEXT && !(field->type & LIST_FLAG);
        bool is_usual = is_number ? value_of(options, field) == field->usual
                                  : !flat_has(options.table, field->number);
        known_count = field->number + 1U;
        if (field->type == SUBGRAPH || (is_usual && field->type != PADDING))
            continue;
        print_key(out, span_of(field->name));
        if (is_number)
            print_value(out, field->type, value_of(options, field));
        else if (field->type == TEXT)
            print_text(out, options.table, field->number);
        else
            print_list(out, options.table, field);
    }
    for (unsigned number = known_count; number < options.table.field_count; number++)
        if (flat_has(options.table, number))
            return false;
    return true;
}

static const struct option_field *field_named(struct op_options options, const char *name)
{
    for (const struct option_field *field = options.fields; field->name; field++)
        if (strcmp(field->name, name) == 0)
            return field;
    return NULL;
}

int64_t option_number(struct op_options options, const char *name)
{
    const struct option_field *field = field_named(options, name);
    return field ? value_of(options, field) : 0;
}

struct flat_vector option_list(struct op_options options, const char *name)
{
    const struct option_field *field = field_named(options, name);
    return field ? flat_vector(options.table, field->number, sizeof(int32_t))
                 : (struct flat_vector){.buffer = options.table.buffer};
}

const char *option_activation(struct op_options options)
{
    return activation_name(option_number(options, "fused_activation_function"));
}

bool next_subgraph(struct op_options options, size_t *position, struct span *label,
                   uint32_t *number)
{
    while (options.fields[*position].name) {
        const struct option_field *field = &options.fields[(*position)++];
        if (field->type != SUBGRAPH)
            continue;
        *label = span_before(span_of(field->name), '_');
        *number = (uint32_t)value_of(options, field);
        return true;
    }
    return false;
}
