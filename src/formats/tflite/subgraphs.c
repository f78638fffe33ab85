/* The tensors of every subgraph, and the keys of those that have data. */
#include "base/escape.h"
#include "base/limits.h"
#include "formats/tflite/parser.h"

#define LONGEST_NUMBER sizeof "#4294967295.4294967295"
#define LONGEST_NAME (LIMIT_NAME_BYTES - LONGEST_NUMBER)

struct shape tflite_shape(struct tflite_parser *parser, struct flat_vector dims)
{
    int64_t wide[LIMIT_RANK];
    struct shape shape;
    if (dims.count > LIMIT_RANK) {
        flat_reject(dims);
        return SHAPE_UNKNOWN;
    }
    for (size_t axis = 0; axis < dims.count; axis++) {
        int32_t extent = flat_int_at(dims, axis);
        wide[axis] = MAX(extent, -1);
    }
    bool kept = shape_keep(&shape, wide, dims.count, parser->model->tensors.path,
                           &parser->model->arena, parser->error);
    return flatbuffer_require(parser->buffer, kept) ? shape : SHAPE_UNKNOWN;
}

struct region tflite_buffer(struct flat_table root, size_t index)
{
    struct flat_table buffer = flat_table_at(flat_tables(root, MODEL_BUFFERS), index);
    struct region region = flat_bytes(buffer, BUFFER_DATA);
    uint64_t offset = flat_number(buffer, BUFFER_OFFSET, sizeof offset);
    /* 1 is what the converter writes until it knows the offset. */
    if (offset > 1 && !region.size)
        return (struct region){region.source, offset,
                               flat_number(buffer, BUFFER_SIZE, sizeof region.size)};
    return region;
}

/* Returns whether it has any. Each length lies beside its data, and so costs a read of its own. */
static bool find_data(const struct tflite_parser *parser, struct tflite_tensor *tensor)
{
    uint32_t index = (uint32_t)flat_int(tensor->table, TENSOR_BUFFER);
    if (flat_int(tensor->table, TENSOR_EXTERNAL_BUFFER))
        return true;
    if (index || flat_tables(parser->root, MODEL_BUFFERS).count)
        tensor->data = tflite_buffer(parser->root, index);
    return tensor->data.size;
}

/* The converter joins the names of all that it fuses, without bound. */
static struct span within_limits(struct span name)
{
    size_t depth = 1;
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] == '/' && ++depth > LIMIT_NAME_DEPTH)
            name.size = i;
    return span_head(name, cut_between_characters(name, LONGEST_NAME));
}

struct constant {
    struct span name;
    struct tflite_tensor *tensor;
    uint32_t subgraph;
    uint32_t index;
};

static void read_tensors(struct tflite_parser *parser, uint32_t number, struct buffer *constants)
{
    struct flatbuffer *buffer = parser->buffer;
    struct tflite_subgraph *subgraph = &parser->subgraphs[number];
    struct flat_vector tables = flat_tables(subgraph->table, SUBGRAPH_TENSORS);
    subgraph->tensors =
        parser_array(parser, &parser->scratch, tables.count, sizeof *subgraph->tensors);
    for (uint32_t i = 0; i < tables.count && !buffer->failed; i++) {
        struct tflite_tensor *tensor = &subgraph->tensors[subgraph->tensor_count++];
        uint64_t damage = buffer->damage;
        tensor->table = flat_table_at(tables, i);
        struct span name =
            flat_string(tensor->table, TENSOR_NAME, LIMIT_NAME_BYTES, &parser->model->arena);
        tensor->name = within_limits(name);
        tensor->needs_number = !name.size || name.size != tensor->name.size;
        tensor->dtype = tflite_dtype((uint32_t)flat_number(tensor->table, TENSOR_TYPE, 1));
        tensor->is_quantized = tflite_is_quantized(tensor->table, tensor->dtype);
        struct constant constant = {tensor->name, tensor, number, i};
        if (tensor->table.at && find_data(parser, tensor))
            BUFFER_PUSH(constants, constant);
        tensor->is_damaged = buffer->damage != damage;
    }
}

static bool choose_keys(struct tflite_parser *parser, struct constant *constants, size_t count)
{
    AUTO(buffer_free) struct buffer key = {0};
    sort_items(constants, count, sizeof *constants, span_order);
    for (size_t i = 0; i < count; i++) {
        struct tflite_tensor *tensor = constants[i].tensor;
        tensor->key = tensor->name;
        if (!tensor->needs_number && !(i && span_equal(constants[i - 1].name, tensor->name)) &&
            !(i + 1 < count && span_equal(constants[i + 1].name, tensor->name)))
            continue;
        key.size = 0;
        buffer_add_span(&key, tensor->name);
        buffer_printf(&key, "#%u.%u", constants[i].subgraph, constants[i].index);
        tensor->key = buffer_span(&key);
        if (!buffer_ok(&key, parser->error) ||
            !arena_keep(&parser->model->arena, &tensor->key, parser->error))
            return false;
    }
    return true;
}

static bool keep_places(struct tflite_parser *parser, const struct constant *constants,
                        size_t count)
{
    struct arena *arena = &parser->model->arena;
    struct tflite_constant *items = parser_array(parser, arena, count, sizeof *items);
    parser->constants = parser_array(parser, arena, 1, sizeof *parser->constants);
    if (!parser->constants)
        return false;
    for (size_t i = 0; i < count; i++)
        items[i] = (struct tflite_constant){.key = constants[i].tensor->key,
                                            .subgraph = constants[i].subgraph,
                                            .index = constants[i].index};
    *parser->constants = (struct tflite_constants){.items = items, .count = count};
    return true;
}

static bool is_within_limit(struct tflite_parser *parser, size_t entries)
{
    return entries <= LIMIT_ENTRIES || fail_over_limit(parser->error, parser->model->tensors.path,
                                                       LIMIT_ENTRIES, "tensors and subgraphs");
}

bool tflite_read_subgraphs(struct tflite_parser *parser)
{
    AUTO(buffer_free) struct buffer constants = {0};
    struct flatbuffer *buffer = parser->buffer;
    struct flat_vector tables = flat_tables(parser->root, MODEL_SUBGRAPHS);
    size_t entries = tables.count;
    if (!is_within_limit(parser, entries))
        return false;
    parser->subgraphs =
        parser_array(parser, &parser->scratch, tables.count, sizeof *parser->subgraphs);
    for (uint32_t i = 0; i < tables.count && !buffer->failed; i++) {
        struct flat_table table = flat_table_at(tables, i);
        parser->subgraphs[parser->subgraph_count++].table = table;
        if (!is_within_limit(parser, entries += flat_tables(table, SUBGRAPH_TENSORS).count))
            return false;
        read_tensors(parser, i, &constants);
    }
    if (buffer->failed || !buffer_ok(&constants, parser->error))
        return false;
    struct constant *items = BUFFER_ITEMS(&constants, struct constant);
    size_t count = BUFFER_COUNT(&constants, struct constant);
    return choose_keys(parser, items, count) && keep_places(parser, items, count);
}
