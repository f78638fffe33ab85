/* Spells attributes and opsets for computation.txt. */
#include "base/limits.h"
#include "base/real.h"
#include "formats/onnx/parser.h"
#include "model/graph/literal.h"

#include <inttypes.h>

/* Of a field that holds one number, or many that are packed. */
static void print_numbers(struct list_literal *list, struct field field, enum wire_type type)
{
    bool is_packed = field_type(&field) == WIRE_BYTES;
    do {
        if (is_packed && (!wire_size(field.body) || !wire_number(&field.body, type, &field.value)))
            return;
        float real;
        memcpy(&real, &field.value, sizeof real);
        if (type == WIRE_VARINT)
            buffer_printf(list_literal_next(list), "%" PRId64, (int64_t)field.value);
        else
            buffer_add_text(list_literal_next(list), float_shortest(real).text);
    } while (is_packed);
}

/* False unless the tensor has one number, in its raw bytes or in the field for its type. */
static bool read_only_number(struct wire tensor, uint32_t dtype, char *element)
{
    size_t size = dtype_of(dtype)->size;
    struct wire raw = wire_find(tensor, TENSOR_RAW);
    if (wire_size(raw))
        return wire_size(raw) == size && reader_copy(raw.reader, raw.at, element, size);
    struct typed_values typed = onnx_field_of_type(dtype);
    size_t count = 0;
    for (struct field field; wire_next(&tensor, &field);) {
        if (field_number(&field) != typed.field)
            continue;
        if (field_type(&field) == WIRE_BYTES &&
            (!wire_number(&field.body, typed.type, &field.value) || wire_size(field.body)))
            return false;
        memcpy(element, &field.value, sizeof field.value);
        count++;
    }
    return count == 1 && size && size == typed.width;
}

/* Such tensors are mostly the one number of a ConstantOfShape. */
static void print_tensor_attribute(struct buffer *out, struct wire tensor)
{
    uint32_t dtype = onnx_dtype(wire_find_varint(tensor, TENSOR_TYPE));
    char element[LARGEST_ELEMENT];
    if (read_only_number(tensor, dtype, element)) {
        print_literal_type(out, dtype, (struct shape){0}, true);
        print_number(out, dtype_of(dtype), element);
    } else {
        print_checksum(out, region_checksum(0, wire_region(tensor), tensor.reader));
    }
}

static void print_field(struct list_literal *list, struct field field)
{
    struct reader *reader = field.body.reader;
    switch (field_number(&field)) {
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_FLOATS:
        print_numbers(list, field, WIRE_FIXED32);
        break;
    case ATTRIBUTE_INT:
    case ATTRIBUTE_INTS:
        print_numbers(list, field, WIRE_VARINT);
        break;
    case ATTRIBUTE_STRING:
    case ATTRIBUTE_STRINGS:
        print_string(list_literal_next(list), wire_region(field.body), reader);
        break;
    case ATTRIBUTE_TENSOR:
        print_tensor_attribute(list_literal_next(list), field.body);
        break;
    case ATTRIBUTE_REFERENCE:
        buffer_add_char(list_literal_next(list), '$');
        print_word(&list->text, wire_name(field.body));
        break;
    default:
        print_checksum(list_literal_next(list),
                       region_checksum(0, wire_region(field.body), reader));
    }
}

struct attribute {
    struct span name;
    struct wire message;
};

static void print_attribute(struct buffer *out, struct attribute attribute)
{
    uint64_t type = wire_find_varint(attribute.message, ATTRIBUTE_TYPE);
    bool is_list = type >= ATTRIBUTE_TYPE_FLOATS && type <= ATTRIBUTE_TYPE_TENSORS;
    struct list_literal list = {0};
    size_t count = 0;
    for (struct field field; wire_next(&attribute.message, &field);) {
        uint32_t number = field_number(&field);
        if (number == ATTRIBUTE_NAME || number == ATTRIBUTE_DOC || number == ATTRIBUTE_TYPE)
            continue;
        print_field(&list, field);
        is_list |= number >= ATTRIBUTE_FLOATS && number <= ATTRIBUTE_TENSORS;
        count++;
    }
    print_key(out, attribute.name);
    if (is_list || count > 1 || list.is_long) {
        list_literal_end(&list, out);
        return;
    }
    /* A writer may leave out a number that is 0, or a string that is empty. */
    const char *absent = type == ATTRIBUTE_TYPE_STRING ? "\"\"" : "0";
    buffer_add_text(out, count ? buffer_text(&list.text) : absent);
    out->failed |= list.text.failed;
    buffer_free(&list.text);
}

static bool holds_graph(struct wire attribute)
{
    struct wire graph;
    struct wire rest = attribute;
    return wire_next_body(&attribute, ATTRIBUTE_GRAPH, &graph) ||
           wire_next_body(&rest, ATTRIBUTE_GRAPHS, &graph);
}

/* By name, since writers list them in any order. The subgraphs of a node follow it as blocks. */
static void print_attributes(struct node_reader *nodes, struct wire message, uint32_t field,
                             struct buffer *out)
{
    AUTO(buffer_free) struct buffer found = {0};
    for (struct wire entry; wire_next_body(&message, field, &entry);) {
        struct attribute attribute = {
            .name = wire_keep_name(wire_find(entry, ATTRIBUTE_NAME), &nodes->scratch),
            .message = entry};
        if (field != NODE_ATTRIBUTE || !holds_graph(entry))
            BUFFER_PUSH(&found, attribute);
    }
    if (found.failed || !sort_stably(&found, sizeof(struct attribute), span_order))
        out->failed = true;
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct attribute); i++)
        print_attribute(out, BUFFER_ITEMS(&found, struct attribute)[i]);
}

void onnx_print_node(struct node_reader *nodes, const struct vertex *vertex, struct buffer *out)
{
    const struct onnx_model *model = onnx_model_of(nodes->links->graph);
    const struct listed_node *node = listed_node_of(model->graph, vertex);
    const struct onnx_node *own = node->own;
    struct wire message = onnx_node_message(own, &nodes->reader);
    print_attributes(nodes, message, NODE_ATTRIBUTE, out);
    if (vertex->block_count > own->subgraph_count) {
        const struct body *called = vertex->blocks[own->subgraph_count].body;
        uint32_t function = (uint32_t)(called - nodes->links->bodies);
        struct wire definition = wire_on(&nodes->reader, onnx_body_at(model, function)->region);
        buffer_add_text(out,
                        wire_size(wire_find(definition, FUNCTION_DEFAULT)) ? " defaults:" : "");
        print_attributes(nodes, definition, FUNCTION_DEFAULT, out);
    }
    if (own->is_extension || own->has_weights) {
        print_key(out, SPAN("domain"));
        print_word(out, wire_name(wire_find(message, NODE_DOMAIN)));
    }
    /* The number of outputs may be that of a Split's parts, or ask for a batch's own statistics. */
    if (span_is(node->op, "Split") ||
        (node->outputs.count > 1 && (own->is_extension || span_is(node->op, "BatchNormalization"))))
        buffer_printf(out, " outputs=%zu", node->outputs.count);
}

struct opset {
    struct span domain;
    uint64_t version;
};

/* An op's meaning and defaults change with the version of its domain. */
void onnx_print_opsets(struct node_reader *nodes, struct buffer *out)
{
    AUTO(buffer_free) struct buffer found = {0};
    struct wire model = wire_on(&nodes->reader, whole_of(nodes->reader.source));
    for (struct wire entry; wire_next_body(&model, MODEL_OPSET, &entry) &&
                            BUFFER_COUNT(&found, struct opset) < LIMIT_OUTLINE_ENTRIES;) {
        struct span domain = wire_keep_name(wire_find(entry, OPSET_DOMAIN), &nodes->scratch);
        struct opset opset = {.domain = domain.size ? domain : SPAN("ai.onnx"),
                              .version = wire_find_varint(entry, OPSET_VERSION)};
        BUFFER_PUSH(&found, opset);
    }
    if (found.failed || !sort_stably(&found, sizeof(struct opset), span_order))
        out->failed = true;
    for (size_t i = 0; i < BUFFER_COUNT(&found, struct opset); i++) {
        const struct opset *opset = &BUFFER_ITEMS(&found, struct opset)[i];
        buffer_add_text(out, "opset ");
        print_word(out, opset->domain);
        buffer_printf(out, " %" PRIu64 "\n", opset->version);
    }
}
