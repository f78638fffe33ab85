#include "formats/orbax/aggregated.h"

#include "base/limits.h"
#include "formats/orbax/zarr.h"
#include "formats/protobuf/wire.h"
#include "tensor/plain.h"

#include <inttypes.h>

/* The first key of the map that stands for an array of more than 1 GiB. */
#define SPLIT_ARRAY_KEY "__msgpack_chunked_array__"

enum token_kind {
    TOKEN_INVALID,
    TOKEN_NIL,
    TOKEN_BOOL,
    TOKEN_UNSIGNED,
    TOKEN_SIGNED,
    TOKEN_FLOAT32,
    TOKEN_FLOAT64,
    TOKEN_STRING,
    TOKEN_BYTES,
    TOKEN_EXTENSION,
    TOKEN_LIST,
    TOKEN_MAP,
};

enum extension {
    EXTENSION_ARRAY = 1,
    EXTENSION_SCALAR = 3,
    EXTENSION_TUPLE = 4
};

struct token {
    enum token_kind kind;
    uint64_t value; /* the bits of a number, or how many bytes or members follow */
};

/* What a first byte from 0xC0 to 0xDF means. */
struct lead {
    uint8_t kind;
    uint8_t width; /* of the value that follows */
    uint8_t value; /* if none does */
};

#define FIRST_LEAD 0xC0
#define LEAD(byte, ...) [(byte)-FIRST_LEAD] = {.kind = __VA_ARGS__}

/* clang-format off */
static const struct lead leads[] = {
    LEAD(0xC0, TOKEN_NIL),
    LEAD(0xC2, TOKEN_BOOL, .value = 0),       LEAD(0xC3, TOKEN_BOOL, .value = 1),
    LEAD(0xC4, TOKEN_BYTES, .width = 1),      LEAD(0xC5, TOKEN_BYTES, .width = 2),
    LEAD(0xC6, TOKEN_BYTES, .width = 4),
    LEAD(0xC7, TOKEN_EXTENSION, .width = 1),  LEAD(0xC8, TOKEN_EXTENSION, .width = 2),
    LEAD(0xC9, TOKEN_EXTENSION, .width = 4),
    LEAD(0xCA, TOKEN_FLOAT32, .width = 4),    LEAD(0xCB, TOKEN_FLOAT64, .width = 8),
    LEAD(0xCC, TOKEN_UNSIGNED, .width = 1),   LEAD(0xCD, TOKEN_UNSIGNED, .width = 2),
    LEAD(0xCE, TOKEN_UNSIGNED, .width = 4),   LEAD(0xCF, TOKEN_UNSIGNED, .width = 8),
    LEAD(0xD0, TOKEN_SIGNED, .width = 1),     LEAD(0xD1, TOKEN_SIGNED, .width = 2),
    LEAD(0xD2, TOKEN_SIGNED, .width = 4),     LEAD(0xD3, TOKEN_SIGNED, .width = 8),
    LEAD(0xD4, TOKEN_EXTENSION, .value = 1),  LEAD(0xD5, TOKEN_EXTENSION, .value = 2),
    LEAD(0xD6, TOKEN_EXTENSION, .value = 4),  LEAD(0xD7, TOKEN_EXTENSION, .value = 8),
    LEAD(0xD8, TOKEN_EXTENSION, .value = 16),
    LEAD(0xD9, TOKEN_STRING, .width = 1),     LEAD(0xDA, TOKEN_STRING, .width = 2),
    LEAD(0xDB, TOKEN_STRING, .width = 4),
    LEAD(0xDC, TOKEN_LIST, .width = 2),       LEAD(0xDD, TOKEN_LIST, .width = 4),
    LEAD(0xDE, TOKEN_MAP, .width = 2),        LEAD(0xDF, TOKEN_MAP, .width = 4),
};
/* clang-format on */

struct parser {
    struct reader reader;
    struct wire rest;
    struct buffer key;
    size_t prefix_size;
    struct tensor_list *tensors;
    struct buffer *placeholders;
    struct name_budget placeholder_names;
    struct arena *arena;
};

static void parser_free(struct parser *parser)
{
    reader_free(&parser->reader);
    buffer_free(&parser->key);
}

static bool malformed(struct parser *parser, const char *what)
{
    return reader_damaged(&parser->reader, parser->rest.at, what);
}

/* 0 once the reader has failed. */
static uint64_t next_big_endian(struct parser *parser, size_t width)
{
    struct wire bytes;
    uint64_t value = 0;
    if (!wire_take(&parser->rest, width, &bytes) ||
        !reader_copy(&parser->reader, bytes.at, &value, width))
        return 0;
    return __builtin_bswap64(value) >> (64 - 8 * width);
}

static struct token next_token(struct parser *parser)
{
    uint64_t byte = next_big_endian(parser, 1);
    if (parser->reader.failed)
        return (struct token){.kind = TOKEN_INVALID};
    if (byte < 0x80)
        return (struct token){.kind = TOKEN_UNSIGNED, .value = byte};
    if (byte < 0xA0)
        return (struct token){.kind = byte < 0x90 ? TOKEN_MAP : TOKEN_LIST, .value = byte & 0x0F};
    if (byte < FIRST_LEAD)
        return (struct token){.kind = TOKEN_STRING, .value = byte & 0x1F};
    if (byte >= FIRST_LEAD + COUNT_OF(leads))
        return (struct token){.kind = TOKEN_SIGNED, .value = byte | ~(uint64_t)0xFF};
    struct lead lead = leads[byte - FIRST_LEAD];
    if (!lead.width)
        return (struct token){.kind = lead.kind, .value = lead.value};
    uint64_t value = next_big_endian(parser, lead.width);
    uint64_t sign = lead.kind == TOKEN_SIGNED ? (uint64_t)1 << (8 * lead.width - 1) : 0;
    return (struct token){.kind = parser->reader.failed ? TOKEN_INVALID : lead.kind,
                          .value = (value ^ sign) - sign};
}

/* Valid until the reader moves. */
static struct span next_name(struct parser *parser, uint64_t size)
{
    struct wire text;
    return wire_take(&parser->rest, size, &text) ? wire_name(text) : SPAN("");
}

static struct tensor *add_tensor(struct parser *parser, uint32_t dtype, struct shape shape)
{
    struct error *error = parser->reader.error;
    if (parser->reader.failed || !buffer_ok(&parser->key, error))
        return NULL;
    return tensor_list_add(parser->tensors, buffer_span(&parser->key), dtype, shape, error);
}

static bool add_unsupported(struct parser *parser, const char *what)
{
    struct error *error = parser->reader.error;
    struct tensor *tensor = add_tensor(parser, DTYPE_OBJECT, (struct shape){0});
    return tensor && tensor_list_reject(parser->tensors, tensor, ERROR_UNSUPPORTED, what, error);
}

static bool add_number(struct parser *parser, uint32_t dtype, uint64_t bits)
{
    struct number {
        struct source source;
        uint64_t bits;
    };
    struct error *error = parser->reader.error;
    struct number *number = ARENA_NEW(parser->tensors->arena, struct number, 1, error);
    struct tensor *tensor = number ? add_tensor(parser, dtype, (struct shape){0}) : NULL;
    if (!tensor)
        return false;
    number->bits = bits;
    struct span bytes = {.data = (const char *)&number->bits, .size = sizeof bits};
    number->source = source_in_memory(bytes, parser->reader.source->path);
    return store_plainly(parser->tensors, tensor, &number->source, 0, false, error);
}

static bool add_placeholder(struct parser *parser, struct span name)
{
    struct error *error = parser->reader.error;
    struct placeholder placeholder = {.key = buffer_span(&parser->key), .name = name};
    if (!name_budget_spend(&parser->placeholder_names, placeholder.key, parser->reader.source->path,
                           error) ||
        !arena_keep(parser->arena, &placeholder.key, error) ||
        !arena_keep(parser->arena, &placeholder.name, error))
        return false;
    BUFFER_PUSH(parser->placeholders, placeholder);
    return buffer_ok(parser->placeholders, error) && buffer_ok(&parser->key, error);
}

static bool read_string(struct parser *parser, uint64_t size)
{
    struct wire text;
    if (!wire_take(&parser->rest, size, &text))
        return false;
    struct span start = size <= LIMIT_NAME_BYTES ? wire_name(text) : SPAN("");
    if (span_starts_with_any(start, WORDS("PLACEHOLDER://", "AGGREGATED://")))
        return add_placeholder(parser,
                               span_from(start, span_before(start, ':').size + strlen("://")));
    struct region *string =
        reader_allocate(&parser->reader, parser->tensors->arena, 1, sizeof *string);
    struct tensor *tensor = add_tensor(parser, DTYPE_STRING, (struct shape){0});
    if (!tensor)
        return false;
    *string = wire_region(text);
    store_as_regions(tensor, string);
    return true;
}

static bool read_shape(struct parser *parser, struct shape *shape)
{
    int64_t dims[LIMIT_RANK];
    struct token list = next_token(parser);
    if (list.kind != TOKEN_LIST || list.value > LIMIT_RANK)
        return malformed(parser, "an array has no shape");
    for (uint64_t axis = 0; axis < list.value; axis++) {
        struct token length = next_token(parser);
        if (length.kind != TOKEN_UNSIGNED || length.value > INT64_MAX)
            return malformed(parser, "an array has no shape");
        dims[axis] = (int64_t)length.value;
    }
    return shape_keep(shape, dims, list.value, parser->reader.source->path, parser->tensors->arena,
                      parser->reader.error);
}

/* A list of its shape, the name of its type, and its bytes, which end at `end`. */
static bool read_array(struct parser *parser, uint64_t end)
{
    struct error *error = parser->reader.error;
    struct shape shape = {0};
    struct token list = next_token(parser);
    if (list.kind != TOKEN_LIST || list.value != 3)
        return malformed(parser, "an array is malformed");
    if (!read_shape(parser, &shape))
        return false;
    struct token name = next_token(parser);
    if (name.kind != TOKEN_STRING)
        return malformed(parser, "an array has no type");
    uint32_t dtype = zarr_dtype(next_name(parser, name.value));
    struct token bytes = next_token(parser);
    if (bytes.kind != TOKEN_BYTES || parser->rest.at + bytes.value != end)
        return malformed(parser, "an array has a wrong length");
    struct tensor *tensor = add_tensor(parser, dtype, shape);
    if (!tensor)
        return false;
    if (tensor->element_size && bytes.value != tensor->elements * tensor->element_size)
        return tensor_list_reject(parser->tensors, tensor, ERROR_DAMAGED,
                                  "has not as many bytes as its shape needs; " COPY_AGAIN, error);
    return store_plainly(parser->tensors, tensor, parser->reader.source, parser->rest.at, false,
                         error);
}

static bool read_value(struct parser *parser, int depth);

static bool read_extension(struct parser *parser, uint64_t size, int depth)
{
    uint64_t type = next_big_endian(parser, 1);
    uint64_t end = parser->rest.at + size;
    bool is_read;
    if (type == EXTENSION_ARRAY || type == EXTENSION_SCALAR)
        is_read = read_array(parser, end);
    else if (type == EXTENSION_TUPLE)
        is_read = read_value(parser, depth + 1);
    else
        is_read = add_unsupported(parser, "is a value of Python's; save it as an array");
    struct wire passed;
    return is_read && wire_take(&parser->rest, end - parser->rest.at, &passed);
}

static bool pass_values(struct parser *parser, uint64_t count)
{
    for (uint64_t left = count; left; left--) {
        struct token token = next_token(parser);
        struct wire passed;
        if (token.kind == TOKEN_STRING || token.kind == TOKEN_BYTES)
            wire_take(&parser->rest, token.value, &passed);
        else if (token.kind == TOKEN_EXTENSION)
            wire_take(&parser->rest, token.value + 1, &passed);
        else if (token.kind == TOKEN_LIST || token.kind == TOKEN_MAP)
            left += token.kind == TOKEN_MAP ? 2 * token.value : token.value;
        else if (token.kind == TOKEN_INVALID)
            return malformed(parser, "a value is of no known kind");
    }
    return !parser->reader.failed;
}

/* Appends the next key of a map to the key that is being made. */
static bool read_key(struct parser *parser)
{
    struct token token = next_token(parser);
    if (token.kind == TOKEN_STRING)
        buffer_add_span(&parser->key, next_name(parser, token.value));
    else if (token.kind == TOKEN_UNSIGNED || token.kind == TOKEN_SIGNED)
        buffer_printf(&parser->key, "%" PRId64, (int64_t)token.value);
    else
        return malformed(parser, "a key is neither a string nor a number");
    return !parser->reader.failed;
}

static bool read_members(struct parser *parser, struct token container, int depth)
{
    struct buffer *key = &parser->key;
    size_t key_size = key->size;
    for (uint64_t i = 0; i < container.value; i++) {
        if (key_size > parser->prefix_size)
            buffer_add_char(key, '/');
        if (container.kind == TOKEN_LIST)
            buffer_add_decimal(key, i);
        else if (!read_key(parser))
            return false;
        if (i == 0 && span_ends_with(buffer_span(key), SPLIT_ARRAY_KEY)) {
            key->size = key_size;
            return add_unsupported(parser, "was split for its size, which smfs does not read; "
                                           "restore it with Orbax and save it again") &&
                   pass_values(parser, 2 * container.value - 1);
        }
        if (!read_value(parser, depth + 1))
            return false;
        key->size = key_size;
    }
    return true;
}

static bool read_value(struct parser *parser, int depth)
{
    if (depth > LIMIT_NESTING)
        return reader_over_limit(&parser->reader, LIMIT_NESTING, "levels in its tree");
    struct token token = next_token(parser);
    switch (token.kind) {
    case TOKEN_NIL:
        return true;
    case TOKEN_BOOL:
        return add_number(parser, DTYPE_BOOL, token.value);
    case TOKEN_UNSIGNED:
        return add_number(parser, token.value > INT64_MAX ? DTYPE_UINT64 : DTYPE_INT64,
                          token.value);
    case TOKEN_SIGNED:
        return add_number(parser, DTYPE_INT64, token.value);
    case TOKEN_FLOAT32:
        return add_number(parser, DTYPE_FLOAT32, token.value);
    case TOKEN_FLOAT64:
        return add_number(parser, DTYPE_FLOAT64, token.value);
    case TOKEN_STRING:
    case TOKEN_BYTES:
        return read_string(parser, token.value);
    case TOKEN_EXTENSION:
        return read_extension(parser, token.value, depth);
    case TOKEN_LIST:
    case TOKEN_MAP:
        return read_members(parser, token, depth);
    default:
        return malformed(parser, "a value is of no known kind");
    }
}

bool aggregated_read(const struct source *source, struct span prefix, struct tensor_list *tensors,
                     struct buffer *placeholders, struct arena *arena, struct error *error)
{
    AUTO(parser_free)
    struct parser parser = {.reader = reader_on(source, error),
                            .prefix_size = prefix.size,
                            .tensors = tensors,
                            .placeholders = placeholders,
                            .arena = arena};
    parser.rest = wire_on(&parser.reader, whole_of(source));
    buffer_add_span(&parser.key, prefix);
    if (!read_value(&parser, 0))
        return false;
    return !wire_size(parser.rest) || malformed(&parser, "more follows its tree");
}
