#include "formats/tensorflow/graph/collection.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/protobuf/message.h"
#include "formats/protobuf/text_printer.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/graph/dialect.h"
#include "saved_model.pb-c.h"

#include <inttypes.h>

/* A VariableDef starts with a tensor's name. Other collections hold any bytes. */
static bool print_variable_name(struct buffer *out, struct span bytes)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error ignored;
    struct source source = source_in_memory(bytes, "");
    struct reader reader = reader_on(&source, &ignored);
    const Tf__Variable *variable = message_unpack_flat(wire_on(&reader, whole_of(&source)),
                                                       &tf__variable__descriptor, &scratch);
    out->failed |= !variable && !error_is_permanent(&ignored);
    if (!variable || !span_ends_with(span_of_bytes(variable->variable_name), ":0"))
        return false;
    escape(out, span_of_bytes(variable->variable_name), ESCAPE_FIELD);
    return true;
}

static void print_bytes(struct buffer *out, struct wire item, bool may_be_variable)
{
    if (wire_size(item) > LIMIT_NAME_BYTES)
        buffer_printf(out, "(%" PRIu64 " bytes)", wire_size(item));
    else if (!may_be_variable || !print_variable_name(out, wire_name(item)))
        escape(out, wire_name(item), ESCAPE_FIELD);
}

static void print_any(struct buffer *out, struct wire any)
{
    struct span url = wire_name(wire_find(any, ANY_TYPE_URL));
    const ProtobufCMessageDescriptor *type = tf_dialect.type_for_url(url);
    escape(out, url, ESCAPE_FIELD);
    struct wire value = wire_find(any, ANY_VALUE);
    if (type && wire_size(value) <= LIMIT_NAME_BYTES) {
        buffer_add_text(out, " { ");
        text_print_line(out, value, type, &tf_dialect);
        buffer_add_text(out, " }");
    } else if (wire_size(value)) {
        buffer_printf(out, " (%" PRIu64 " bytes)", wire_size(value));
    }
}

static bool within_limit(const struct buffer *out, struct reader *reader)
{
    return out->size <= LIMIT_MESSAGE_BYTES ||
           reader_over_limit(reader, LIMIT_MESSAGE_BYTES, "bytes in one decoded message");
}

static void print_numbers(struct buffer *out, struct wire list,
                          const ProtobufCMessageDescriptor *type)
{
    const ProtobufCFieldDescriptor *item = protobuf_c_message_descriptor_get_field(type, LIST_ITEM);
    for (struct field field; wire_next(&list, &field);) {
        bool is_single = field.tag == WIRE_TAG(LIST_ITEM, wire_type_of(item));
        while (within_limit(out, list.reader) &&
               (is_single || (field.tag == BYTES_TAG(LIST_ITEM) && wire_size(field.body) &&
                              wire_number(&field.body, wire_type_of(item), &field.value)))) {
            text_print_number(out, item, field.value);
            buffer_add_char(out, '\n');
            is_single = false;
        }
    }
}

static void print_list(struct buffer *out, struct wire list, uint32_t kind, struct span key)
{
    bool of_variables = kind == COLLECTION_BYTES && !span_ends_with(key, "_context");
    if (kind == COLLECTION_INTEGERS || kind == COLLECTION_FLOATS) {
        print_numbers(out, list,
                      kind == COLLECTION_FLOATS ? &tf__float_list__descriptor
                                                : &tf__integer_list__descriptor);
        return;
    }
    for (struct wire item;
         within_limit(out, list.reader) && wire_next_body(&list, LIST_ITEM, &item);) {
        if (kind == COLLECTION_ANYS)
            print_any(out, item);
        else
            print_bytes(out, item, of_variables);
        buffer_add_char(out, '\n');
    }
}

bool print_collection(const struct graph_collection *collection, struct buffer *out,
                      struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(collection->region.source, error);
    struct wire message = wire_on(&reader, collection->region);
    for (struct field list; wire_next(&message, &list);)
        if (field_number(&list) <= COLLECTION_ANYS)
            print_list(out, list.body, field_number(&list), collection->key);
    return !reader.failed;
}
