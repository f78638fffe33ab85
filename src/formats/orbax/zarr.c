#include "formats/orbax/zarr.h"

#include "base/escape.h"
#include "formats/numpy/array.h"

#define CONVERT_IT "; restore it with Orbax and save it again"

struct parser {
    struct zarr_array *array;
    const char *what;
    struct arena *arena;
    struct error *error;
};

static bool damaged(const struct parser *parser, const char *field)
{
    return fail(parser->error, ERROR_DAMAGED, "%s is damaged: it has no valid %s; " COPY_AGAIN,
                parser->what, field);
}

/* The first obstacle stays. False only if memory runs out. */
static bool unsupported(const struct parser *parser, const char *field, struct span value)
{
    struct zarr_array *array = parser->array;
    if (!array->obstacle)
        array->obstacle = arena_printf(parser->arena, parser->error,
                                       "has the %s \"%s\", which smfs does not read" CONVERT_IT,
                                       field, show(value).text);
    return array->obstacle;
}

static bool read_dims(const struct parser *parser, const json_t *list, const char *field,
                      struct shape *shape)
{
    int64_t dims[CHUNK_GRID_MAX_RANK];
    size_t rank = json_array_size(list);
    if (!json_is_array(list) || rank > COUNT_OF(dims))
        return damaged(parser, field);
    for (size_t axis = 0; axis < rank; axis++) {
        const json_t *length = json_array_get(list, axis);
        dims[axis] = json_integer_value(length);
        if (!json_is_integer(length) || dims[axis] < 0)
            return damaged(parser, field);
    }
    return shape_keep(shape, dims, rank, parser->what, parser->arena, parser->error);
}

static struct shape with_an_axis(struct shape shape)
{
    static const int64_t one = 1;
    return shape.rank ? shape : (struct shape){.dims = &one, .rank = 1};
}

static bool read_chunk_dims(const struct parser *parser, const json_t *list, const int64_t **dims)
{
    struct shape shape = {0};
    uint64_t elements;
    if (!read_dims(parser, list, "shape of chunks", &shape))
        return false;
    bool is_empty = shape_elements(parser->array->shape, &elements) && !elements;
    if (shape.rank != parser->array->shape.rank || !shape_elements(shape, &elements) ||
        (!elements && !is_empty))
        return damaged(parser, "shape of chunks");
    *dims = with_an_axis(shape).dims;
    return true;
}

uint32_t zarr_dtype(struct span name)
{
    uint32_t named = dtype_named(show(name).text);
    uint32_t dtype = named ? named : array_type_of(name).dtype;
    return dtype_of(dtype)->size ? dtype : DTYPE_OBJECT;
}

static bool read_dtype(const struct parser *parser, const json_t *name)
{
    if (!name)
        return damaged(parser, "type");
    parser->array->dtype = zarr_dtype(span_of_json(name));
    return parser->array->dtype != DTYPE_OBJECT || unsupported(parser, "type", span_of_json(name));
}

static bool read_separator(const struct parser *parser, const json_t *value, char usual)
{
    struct span separator = span_of_json(value);
    if (value && !span_among(separator, WORDS(".", "/")))
        return damaged(parser, "separator");
    parser->array->separator = (char)(value ? separator.data[0] : usual);
    return true;
}

static bool is_nothing(const json_t *value)
{
    return !value || json_is_null(value);
}

static bool is_zero(const json_t *value)
{
    if (json_is_array(value)) /* the two parts of a complex number */
        return is_zero(json_array_get(value, 0)) && is_zero(json_array_get(value, 1));
    double number = json_number_value(value);
    bool is_plain_zero = json_is_number(value) && number == 0 && !__builtin_signbit(number);
    return is_plain_zero || is_nothing(value) || json_is_false(value);
}

static bool read_version2(const struct parser *parser, const json_t *metadata)
{
    struct zarr_array *array = parser->array;
    if (!read_dtype(parser, json_object_get(metadata, "dtype")) ||
        !read_chunk_dims(parser, json_object_get(metadata, "chunks"), &array->piece_dims) ||
        !read_separator(parser, json_object_get(metadata, "dimension_separator"), '.'))
        return false;
    array->chunk_dims = array->piece_dims;
    array->is_big_endian = span_starts_with(json_text(metadata, "dtype"), ">");

    const json_t *compressor = json_object_get(metadata, "compressor");
    const json_t *filter = json_array_get(json_object_get(metadata, "filters"), 0);
    struct span order = json_text(metadata, "order");
    if (!compressor)
        return damaged(parser, "compressor");
    array->is_compressed = !json_is_null(compressor);
    if (array->is_compressed && !span_is(json_text(compressor, "id"), "zstd"))
        return unsupported(parser, "compressor", json_text(compressor, "id"));
    if (filter)
        return unsupported(parser, "filter", json_text(filter, "id"));
    return span_is(order, "C") || unsupported(parser, "order", order);
}

static const json_t *setting(const json_t *extension, const char *key)
{
    return json_object_get(json_object_get(extension, "configuration"), key);
}

static struct span name_of(const json_t *extension)
{
    return json_is_string(extension) ? span_of_json(extension) : json_text(extension, "name");
}

struct codecs {
    bool is_big_endian;
    bool has_second;
};

/* A list that smfs reads is "bytes", and perhaps the second one named. */
static bool read_codecs(const struct parser *parser, const json_t *list, const char *second,
                        struct codecs *codecs)
{
    size_t count = json_array_size(list);
    const char *const expected[] = {"bytes", second};
    if (!count)
        return damaged(parser, "codecs");
    for (size_t i = 0; i < count; i++) {
        struct span name = name_of(json_array_get(list, i));
        if (i >= COUNT_OF(expected) || !span_is(name, expected[i]))
            return unsupported(parser, "codec", name);
    }
    const json_t *endian = setting(json_array_get(list, 0), "endian");
    codecs->is_big_endian = span_is(span_of_json(endian), "big");
    codecs->has_second = count > 1;
    return true;
}

static bool read_sharding(const struct parser *parser, const json_t *sharding)
{
    struct zarr_array *array = parser->array;
    struct codecs index = {0};
    if (!read_chunk_dims(parser, setting(sharding, "chunk_shape"), &array->chunk_dims) ||
        !read_codecs(parser, setting(sharding, "index_codecs"), "crc32c", &index))
        return false;
    for (int axis = 0; axis < array->grid_shape.rank; axis++)
        if (array->chunk_dims[axis] && array->piece_dims[axis] % array->chunk_dims[axis])
            return damaged(parser, "shape of chunks");
    array->is_sharded = true;
    array->index_is_first = span_is(span_of_json(setting(sharding, "index_location")), "start");
    array->index_has_checksum = index.has_second;
    return !index.is_big_endian || unsupported(parser, "order of bytes in its index", SPAN("big"));
}

static bool read_version3(const struct parser *parser, const json_t *metadata)
{
    struct zarr_array *array = parser->array;
    const json_t *grid = json_object_get(metadata, "chunk_grid");
    const json_t *keys = json_object_get(metadata, "chunk_key_encoding");
    const json_t *transformer =
        json_array_get(json_object_get(metadata, "storage_transformers"), 0);
    if (!read_dtype(parser, json_object_get(metadata, "data_type")))
        return false;
    if (!span_is(name_of(grid), "regular"))
        return unsupported(parser, "grid", name_of(grid));
    if (!span_among(name_of(keys), WORDS("default", "v2")))
        return unsupported(parser, "encoding of keys", name_of(keys));
    if (transformer)
        return unsupported(parser, "storage transformer", name_of(transformer));
    array->has_key_prefix = span_is(name_of(keys), "default");
    if (!read_separator(parser, setting(keys, "separator"), array->has_key_prefix ? '/' : '.') ||
        !read_chunk_dims(parser, setting(grid, "chunk_shape"), &array->piece_dims))
        return false;
    array->chunk_dims = array->piece_dims;

    const json_t *list = json_object_get(metadata, "codecs");
    const json_t *first = json_array_get(list, 0);
    if (json_array_size(list) == 1 && span_is(name_of(first), "sharding_indexed")) {
        if (!read_sharding(parser, first))
            return false;
        list = setting(first, "codecs");
    }
    struct codecs codecs = {0};
    if (!read_codecs(parser, list, "zstd", &codecs))
        return false;
    array->is_big_endian = codecs.is_big_endian;
    array->is_compressed = codecs.has_second;
    return true;
}

bool zarr_describe(struct zarr_array *array, const json_t *metadata, const char *what,
                   struct arena *arena, struct error *error)
{
    struct parser parser = {.array = array, .what = what, .arena = arena, .error = error};
    *array =
        (struct zarr_array){.fills_with_zeros = is_zero(json_object_get(metadata, "fill_value"))};
    if (!read_dims(&parser, json_object_get(metadata, "shape"), "shape", &array->shape))
        return false;
    array->grid_shape = with_an_axis(array->shape);
    switch (json_integer_value(json_object_get(metadata, "zarr_format"))) {
    case 2:
        return read_version2(&parser, metadata);
    case 3:
        return read_version3(&parser, metadata);
    default:
        return damaged(&parser, "version");
    }
}

static uint64_t pieces_along(const struct zarr_array *array, int axis)
{
    return divide_up(array->grid_shape.dims[axis], array->piece_dims[axis]);
}

/* The key of a scalar is "c" alone, or else "0". */
static int numbers_in_key(const struct zarr_array *array)
{
    return array->has_key_prefix ? array->shape.rank : array->grid_shape.rank;
}

bool zarr_piece_number(const struct zarr_array *array, struct span key, uint64_t *number)
{
    struct span part;
    size_t at = 0;
    if (array->has_key_prefix) {
        if (!span_next_part(key, array->separator, &at, &part) || !span_is(part, "c"))
            return false;
    }
    *number = 0;
    for (int axis = 0; axis < numbers_in_key(array); axis++) {
        uint64_t index;
        if (!span_next_part(key, array->separator, &at, &part) || !span_to_decimal(part, &index))
            return false;
        bool is_padded = part.size > 1 && part.data[0] == '0';
        if (is_padded || index >= pieces_along(array, axis))
            return false;
        *number = *number * pieces_along(array, axis) + index;
    }
    return at > key.size;
}

void zarr_piece_index(const struct zarr_array *array, uint64_t number, int64_t *index)
{
    for (int axis = array->grid_shape.rank - 1; axis >= 0; axis--) {
        index[axis] = (int64_t)(number % pieces_along(array, axis));
        number /= pieces_along(array, axis);
    }
}

void zarr_print_piece_key(struct buffer *out, const struct zarr_array *array, uint64_t number)
{
    int64_t index[CHUNK_GRID_MAX_RANK] = {0};
    zarr_piece_index(array, number, index);
    if (array->has_key_prefix)
        buffer_add_char(out, 'c');
    for (int axis = 0; axis < numbers_in_key(array); axis++) {
        if (axis || array->has_key_prefix)
            buffer_add_char(out, array->separator);
        buffer_add_decimal(out, (uint64_t)index[axis]);
    }
}

uint64_t zarr_chunk_size(const struct zarr_array *array)
{
    uint64_t size = dtype_of(array->dtype)->size;
    for (int axis = 0; axis < array->grid_shape.rank; axis++)
        size *= (uint64_t)array->chunk_dims[axis];
    return size;
}
