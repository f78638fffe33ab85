/* A tensor's values lie in raw_data, in a field of their type, or in another file. */
#include "base/limits.h"
#include "formats/onnx/parser.h"
#include "tensor/inner.h"
#include "tensor/packed.h"
#include "tensor/plain.h"
#include "tensor/sparse.h"
#include "tensor/string_chain.h"

uint32_t onnx_dtype(uint64_t type)
{
    /* clang-format off */
    static const uint8_t dtypes[] = {
        [0] = DTYPE_INVALID, DTYPE_FLOAT32, DTYPE_UINT8, DTYPE_INT8, DTYPE_UINT16,
        [5] = DTYPE_INT16, DTYPE_INT32, DTYPE_INT64, DTYPE_STRING, DTYPE_BOOL,
        [10] = DTYPE_FLOAT16, DTYPE_FLOAT64, DTYPE_UINT32, DTYPE_UINT64, DTYPE_COMPLEX64,
        [15] = DTYPE_COMPLEX128, DTYPE_BFLOAT16, DTYPE_FLOAT8_E4M3FN, DTYPE_FLOAT8_E4M3FNUZ, DTYPE_FLOAT8_E5M2,
        [20] = DTYPE_FLOAT8_E5M2FNUZ, DTYPE_UINT4, DTYPE_INT4, DTYPE_FLOAT4_E2M1FN, DTYPE_FLOAT8_E8M0FNU,
        [25] = DTYPE_UINT2, DTYPE_INT2,
    };
    /* clang-format on */
    return type < COUNT_OF(dtypes) ? dtypes[type] : dtype_numbered((uint32_t)MIN(type, UINT32_MAX));
}

/* What one pass over a TensorProto finds. */
struct description {
    struct wire message;
    struct wire name;
    struct buffer dims;
    uint32_t dtype;
    bool is_external;
    struct field fields[TENSOR_UINT64S + 1]; /* the last with each number */
    uint64_t counts[TENSOR_UINT64S + 1];
};

static void description_free(struct description *description)
{
    buffer_free(&description->dims);
}

static void add_dims(struct buffer *dims, struct field *field)
{
    if (field_type(field) == WIRE_VARINT && BUFFER_COUNT(dims, int64_t) <= LIMIT_RANK)
        BUFFER_PUSH(dims, field->value);
    for (uint64_t dim; wire_size(field->body) && BUFFER_COUNT(dims, int64_t) <= LIMIT_RANK &&
                       wire_varint(&field->body, &dim);)
        BUFFER_PUSH(dims, dim);
}

static struct description describe(struct wire message)
{
    struct description found = {message, {message.reader}};
    for (struct field field; onnx_next(&message, &field);) {
        uint32_t number = field_number(&field);
        if (number == TENSOR_DIMS)
            add_dims(&found.dims, &field);
        else if (field.tag == VARINT_TAG(TENSOR_TYPE))
            found.dtype = onnx_dtype(field.value);
        else if (field.tag == BYTES_TAG(TENSOR_NAME) && !field_is_cut(&field))
            found.name = field.body;
        else if (field.tag == VARINT_TAG(TENSOR_IS_EXTERNAL))
            found.is_external = field.value;
        else if (number < COUNT_OF(found.fields)) {
            found.fields[number] = field;
            found.counts[number]++;
        }
    }
    return found;
}

struct placement {
    struct onnx_parser *parser;
    struct tensor_list *list;
    struct tensor *tensor;
    struct error *error;
};

static bool reject(const struct placement *to, const char *what)
{
    return tensor_list_reject(to->list, to->tensor, ERROR_DAMAGED, what, to->error);
}

static bool store_at(const struct placement *to, struct region raw)
{
    return store_raw(to->list, to->tensor, raw, to->error);
}

static bool store_external(const struct placement *to, struct wire message)
{
    struct region raw = {.size = packed_size(to->tensor)};
    const struct fault *fault;
    struct wire value;
    if ((wire_map_find(message, TENSOR_EXTERNAL, "offset", &value) &&
         !span_to_decimal(wire_name(value), &raw.offset)) ||
        (wire_map_find(message, TENSOR_EXTERNAL, "length", &value) &&
         !span_to_decimal(wire_name(value), &raw.size)) ||
        !wire_map_find(message, TENSOR_EXTERNAL, "location", &value) || !wire_name(value).size)
        return !message.reader->failed &&
               reject(to, "does not say where its external data lies; " COPY_AGAIN);
    if (!part_cache_open(&to->parser->parts, wire_name(value), &raw.source, &fault, to->error))
        return false;
    /* To the onnx package, a length of 0 means the rest of the file. */
    raw.size = raw.size ? raw.size : packed_size(to->tensor);
    return fault ? reject_for_part(to->list, to->tensor, fault, to->error) : store_at(to, raw);
}

static bool step_to_string(struct reader *reader, struct region region, uint64_t *at,
                           struct region *string)
{
    struct wire rest = {reader, *at, region.offset + region.size};
    struct wire body;
    if (!wire_next_body(&rest, TENSOR_STRINGS, &body))
        return reader_damaged(reader, *at, "a string is missing");
    *at = rest.at;
    *string = wire_region(body);
    return true;
}

static bool store_typed(const struct placement *to, const struct description *found)
{
    struct typed_values values = onnx_field_of_type(to->tensor->dtype);
    const struct field *last = &found->fields[values.field];
    values.message = wire_region(found->message);
    values.count = packed_size(to->tensor) / values.width;
    if (!found->counts[values.field])
        return store_at(to, (struct region){values.message.source});
    if (found->counts[values.field] == 1 && field_type(last) == WIRE_BYTES &&
        values.type != WIRE_VARINT)
        return store_at(to, wire_region(last->body));
    if (values.count > values.message.size)
        return reject(to, "has not as many values as its shape needs; " COPY_AGAIN);
    const struct source *source = onnx_typed_source(to->list, to->tensor->key, values, to->error);
    return source && store_at(to, whole_of(source));
}

static bool store_dense(const struct placement *to, const struct description *found)
{
    const struct field *raw = &found->fields[TENSOR_RAW];
    struct region message = wire_region(found->message);
    if (to->tensor->fault)
        return true;
    if (found->counts[TENSOR_SEGMENT])
        return tensor_list_reject(to->list, to->tensor, ERROR_UNSUPPORTED,
                                  "is one segment of a larger tensor; save the model again whole",
                                  to->error);
    if (to->tensor->dtype == DTYPE_STRING)
        return found->counts[TENSOR_STRINGS] == to->tensor->elements
                   ? store_as_chain(to->list, to->tensor, message, step_to_string, to->error)
                   : reject(to, "has not as many strings as its shape needs; " COPY_AGAIN);
    if (!to->tensor->element_size)
        return true;
    if (found->is_external)
        return store_external(to, found->message);
    if (raw->tag == BYTES_TAG(TENSOR_RAW) && raw->value)
        return store_at(to, (struct region){message.source, raw->body.at, raw->value});
    return store_typed(to, found);
}

static struct shape keep_shape(struct onnx_parser *parser, const struct buffer *dims)
{
    struct reader *reader = &parser->reader;
    struct shape shape = SHAPE_UNKNOWN;
    if (!reader->failed)
        reader_require(reader, buffer_ok(dims, reader->error) &&
                                   shape_keep(&shape, BUFFER_ITEMS(dims, int64_t),
                                              BUFFER_COUNT(dims, int64_t), reader->source->path,
                                              &parser->model->arena, reader->error));
    return shape;
}

/* Of a sparse tensor. It is left NULL if its shape is unusable. */
static bool read_inner(const struct placement *owner, const struct description *found,
                       const struct tensor **inner)
{
    struct placement to = *owner;
    struct shape shape = keep_shape(to.parser, &found->dims);
    uint64_t elements;
    if (to.parser->reader.failed || !shape_elements(shape, &elements) ||
        !dtype_of(found->dtype)->size)
        return !to.parser->reader.failed;
    *inner = to.tensor = inner_new(to.list, owner->tensor, found->dtype, elements, to.error);
    return to.tensor && store_dense(&to, found);
}

/* Each index is an element's number, or else its coordinates. */
static bool store_sparse(const struct placement *to, const struct description *found,
                         struct wire message)
{
    AUTO(description_free) struct description listed = describe(wire_find(message, SPARSE_INDEXES));
    struct sparse_level level = {MAX(to->tensor->elements, 1), 1};
    const struct tensor *values = NULL;
    if (to->tensor->fault)
        return true;
    /* One with no values may have no indexes either. */
    if (!wire_size(listed.message)) {
        listed.dtype = DTYPE_INT64;
        BUFFER_PUSH(&listed.dims, (int64_t){0});
    }
    if (!read_inner(to, found, &values) || !read_inner(to, &listed, &level.indexes))
        return false;
    level.has_coordinates = BUFFER_COUNT(&listed.dims, int64_t) == 2;
    if (!values || !level.indexes || tensor_dtype(level.indexes)->kind != KIND_SIGNED ||
        (level.has_coordinates &&
         (!to->tensor->shape.rank ||
          BUFFER_ITEMS(&listed.dims, int64_t)[1] != to->tensor->shape.rank)))
        return tensor_list_reject(to->list, to->tensor, ERROR_UNSUPPORTED,
                                  "is sparse in a way that smfs cannot read; save it dense",
                                  to->error);
    return store_sparsely(to->list, to->tensor, values, &level, 1, to->error);
}

static void read_dense_dims(struct wire sparse, struct buffer *dims)
{
    for (struct field field; wire_next(&sparse, &field);)
        if (field_number(&field) == SPARSE_DIMS)
            add_dims(dims, &field);
}

void onnx_add_tensor(struct onnx_parser *parser, struct tensor_list *list, struct span scope,
                     struct span name, const struct field *message, bool is_sparse)
{
    struct reader *reader = &parser->reader;
    AUTO(buffer_free) struct buffer key = {0};
    AUTO(buffer_free) struct buffer dense_dims = {0};
    AUTO(description_free)
    struct description found =
        describe(is_sparse ? wire_find(message->body, SPARSE_VALUES) : message->body);
    if (is_sparse)
        read_dense_dims(message->body, &dense_dims);
    struct shape shape = keep_shape(parser, is_sparse ? &dense_dims : &found.dims);
    name = name.size ? name : wire_keep_name(found.name, list->arena);
    if (reader->failed || (field_is_cut(message) && !name.size))
        return;
    BUFFER_PUSH(&parser->own->defined, name);
    buffer_add_span(&key, scope);
    buffer_add_text(&key, scope.size ? "/" : "");
    buffer_add_span(&key, name);
    struct placement to = {parser, list, NULL, reader->error};
    if (buffer_ok(&key, to.error))
        to.tensor = tensor_list_add(list, buffer_span(&key), found.dtype, shape, to.error);
    struct region claimed = {reader->source, message->body.at, message->value};
    if (!to.tensor)
        reader_require(reader, false);
    else if (field_is_cut(message))
        reader_require(reader, reject_as_cut(list, to.tensor, claimed, to.error));
    else
        reader_require(reader, is_sparse ? store_sparse(&to, &found, message->body)
                                         : store_dense(&to, &found));
}

void onnx_add_floats(struct onnx_parser *parser, struct span key, struct wire attribute)
{
    struct typed_values values = {wire_region(attribute), ATTRIBUTE_FLOATS, WIRE_FIXED32,
                                  sizeof(float)};
    for (struct field field; wire_next(&attribute, &field);)
        if (field_number(&field) == ATTRIBUTE_FLOATS)
            values.count += field_type(&field) == WIRE_BYTES ? field.value / sizeof(float) : 1;
    if (!values.count || parser->reader.failed)
        return;
    struct placement to = {parser, &parser->nested, NULL, parser->reader.error};
    struct shape shape;
    if (shape_keep(&shape, &(int64_t){(int64_t)values.count}, 1, to.list->set->path, to.list->arena,
                   to.error))
        to.tensor = tensor_list_add(to.list, key, DTYPE_FLOAT32, shape, to.error);
    const struct source *source =
        to.tensor ? onnx_typed_source(to.list, to.tensor->key, values, to.error) : NULL;
    reader_require(&parser->reader, source && store_at(&to, whole_of(source)));
}
