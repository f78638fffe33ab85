#include "formats/protobuf/from_json.h"

#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/protobuf/message.h"
#include "formats/protobuf/wire_writer.h"
#include "model/json.h"

#include <ctype.h>
#include <math.h>
#include <resolv.h>

#define LONGEST_FIELD_NAME 64

/* JSON has "tensorShape" for tensor_shape. */
static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessageDescriptor *type,
                                                   const char *key)
{
    char name[LONGEST_FIELD_NAME + 2];
    size_t size = 0;
    for (; *key && size < LONGEST_FIELD_NAME; key++) {
        if (isupper((unsigned char)*key))
            name[size++] = '_';
        name[size++] = (char)tolower((unsigned char)*key);
    }
    name[size] = '\0';
    return protobuf_c_message_descriptor_get_field_by_name(type, name);
}

static bool reject(const struct json_translation *translation,
                   const ProtobufCFieldDescriptor *field)
{
    return fail(translation->error, ERROR_DAMAGED,
                "%s is damaged: its graph has a \"%s\" that smfs cannot read; " COPY_AGAIN,
                translation->path, field->name);
}

/* Wide integers are written as strings. */
static bool parse_integer(const ProtobufCFieldDescriptor *field, const char *text, uint64_t *number)
{
    if (field->type == PROTOBUF_C_TYPE_ENUM) {
        const ProtobufCEnumValue *named =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, text);
        *number = named ? (uint64_t)named->value : 0;
        return named;
    }
    char *end;
    *number = strtoull(text, &end, 10);
    return end != text && !*end;
}

static bool read_integer(const ProtobufCFieldDescriptor *field, const json_t *value,
                         uint64_t *number)
{
    if (json_is_string(value))
        return parse_integer(field, json_string_value(value), number);
    *number = json_is_true(value) ? 1 : (uint64_t)json_integer_value(value);
    return json_is_integer(value) || json_is_boolean(value);
}

static bool read_real(const json_t *value, double *real)
{
    struct span text = span_of_json(value);
    *real = json_number_value(value);
    if (span_is(text, "NaN"))
        *real = NAN;
    else if (span_among(text, WORDS("Infinity", "-Infinity")))
        *real = span_starts_with(text, "-") ? -INFINITY : INFINITY;
    else
        return json_is_number(value);
    return true;
}

static bool add_number(struct buffer *out, const ProtobufCFieldDescriptor *field,
                       const json_t *value)
{
    enum wire_type type = wire_type_of(field);
    buffer_add_varint(out, WIRE_TAG(field->id, type));
    if (type == WIRE_VARINT) {
        uint64_t number;
        if (!read_integer(field, value, &number))
            return false;
        buffer_add_varint(out, number);
        return true;
    }
    double real;
    if (!read_real(value, &real))
        return false;
    if (type == WIRE_FIXED32)
        buffer_add(out, &(float){(float)real}, sizeof(float));
    else
        buffer_add(out, &real, sizeof real);
    return true;
}

/* Early converters wrote a list of numbers in place of base64. */
static bool add_binary(struct buffer *out, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        buffer_add_char(out, (char)json_integer_value(json_array_get(value, i)));
    if (!json_is_string(value))
        return json_is_array(value);
    size_t most = json_string_length(value) + 1;
    char *room = buffer_room(out, most);
    int size = room ? b64_pton(json_string_value(value), (unsigned char *)room, most) : 0;
    out->size += (size_t)MAX(size, 0);
    return size >= 0;
}

static bool add_fields(const struct json_translation *translation, json_t *object,
                       const ProtobufCMessageDescriptor *type, unsigned depth);

static bool add_value(const struct json_translation *translation,
                      const ProtobufCFieldDescriptor *field, json_t *value, unsigned depth)
{
    struct buffer *out = translation->out;
    if (wire_type_of(field) != WIRE_BYTES)
        return add_number(out, field, value) || reject(translation, field);
    size_t begun = wire_begin(out, field->id);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        if (!json_is_object(value))
            return reject(translation, field);
        if (!add_fields(translation, value, field->descriptor, depth + 1))
            return false;
    } else if (span_among(span_of(field->name), translation->binary_fields)) {
        if (!add_binary(out, value))
            return reject(translation, field);
    } else {
        if (!json_is_string(value))
            return reject(translation, field);
        buffer_add_span(out, span_of_json(value));
    }
    wire_end(out, begun);
    return true;
}

/* JSON has a map as an object, and the wire as a list of entries. */
static bool add_map(const struct json_translation *translation,
                    const ProtobufCFieldDescriptor *field, json_t *map, unsigned depth)
{
    const ProtobufCFieldDescriptor *key_field =
        field->type == PROTOBUF_C_TYPE_MESSAGE ? field_named(field->descriptor, "key") : NULL;
    if (!key_field)
        return reject(translation, field);
    const char *key;
    json_t *value;
    json_object_foreach(map, key, value)
    {
        size_t begun = wire_begin(translation->out, field->id);
        if (wire_type_of(key_field) == WIRE_BYTES)
            wire_add_bytes(translation->out, ENTRY_KEY, span_of(key));
        else
            wire_add_number(translation->out, ENTRY_KEY, strtoull(key, NULL, 10));
        if (!add_value(translation, field_named(field->descriptor, "value"), value, depth + 1))
            return false;
        wire_end(translation->out, begun);
    }
    return true;
}

static bool add_field(const struct json_translation *translation,
                      const ProtobufCFieldDescriptor *field, json_t *value, unsigned depth)
{
    bool is_repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (is_repeated && json_is_object(value))
        return add_map(translation, field, value, depth);
    if (!is_repeated || !json_is_array(value))
        return add_value(translation, field, value, depth);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!keep_going(translation->error) ||
            !add_value(translation, field, json_array_get(value, i), depth))
            return false;
    return true;
}

static bool add_fields(const struct json_translation *translation, json_t *object,
                       const ProtobufCMessageDescriptor *type, unsigned depth)
{
    if (depth > LIMIT_NESTING)
        return fail_over_limit(translation->error, translation->path, LIMIT_NESTING,
                               "messages within one another");
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        const ProtobufCFieldDescriptor *field = field_named(type, key);
        if (field && !json_is_null(value) && !add_field(translation, field, value, depth))
            return false;
    }
    return true;
}

bool fields_from_json(const struct json_translation *translation, json_t *object,
                      const ProtobufCMessageDescriptor *type)
{
    return add_fields(translation, object, type, 0) &&
           buffer_ok(translation->out, translation->error);
}
