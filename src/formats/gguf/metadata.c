#include "formats/gguf/metadata.h"

#include "base/limits.h"
#include "base/real.h"
#include "model/json.h"
#include "tensor/widen.h"

#include <inttypes.h>
#include <math.h>

#define LONGEST_KEPT_TEXT 256

enum {
    TYPE_STRING = 8,
    TYPE_ARRAY = 9
};

/* By the number that the file gives the type. */
static const uint32_t value_dtypes[] = {DTYPE_UINT8,  DTYPE_INT8,   DTYPE_UINT16,  DTYPE_INT16,
                                        DTYPE_UINT32, DTYPE_INT32,  DTYPE_FLOAT32, DTYPE_BOOL,
                                        DTYPE_STRING, DTYPE_OBJECT, DTYPE_UINT64,  DTYPE_INT64,
                                        DTYPE_FLOAT64};

static const struct dtype *dtype_of_value(uint32_t type)
{
    return dtype_of(value_dtypes[type]);
}

static uint32_t read_type(struct gguf_cursor *cursor)
{
    uint64_t start = cursor->at;
    uint32_t type = (uint32_t)gguf_number(cursor, sizeof type);
    if (type < COUNT_OF(value_dtypes))
        return type;
    reader_damaged(&cursor->reader, start, "a value of its metadata has no known type");
    return 0;
}

/* Returns its length. */
static uint64_t skip_array(struct gguf_metadata *metadata, struct gguf_cursor *cursor, int depth)
{
    uint32_t type = read_type(cursor);
    uint64_t length = gguf_number(cursor, sizeof length);
    size_t size = dtype_of_value(type)->size;
    metadata->has_nested_arrays |= type == TYPE_ARRAY;
    if (depth > LIMIT_NESTING)
        reader_over_limit(&cursor->reader, LIMIT_NESTING, "levels of arrays in its metadata");
    if (size)
        gguf_skip(cursor, length, size);
    for (uint64_t i = 0; !size && i < length && gguf_is_sound(cursor); i++) {
        if (type == TYPE_ARRAY)
            skip_array(metadata, cursor, depth + 1);
        else
            gguf_skip(cursor, gguf_number(cursor, sizeof(uint64_t)), 1);
    }
    return length;
}

static void read_entry(struct gguf_metadata *metadata, struct gguf_cursor *cursor,
                       struct gguf_entry *entry, struct arena *arena)
{
    entry->key = gguf_name(cursor, arena);
    entry->offset = cursor->at;
    entry->type = read_type(cursor);
    if (entry->type == TYPE_ARRAY) {
        entry->bits = skip_array(metadata, cursor, 1);
    } else if (entry->type == TYPE_STRING) {
        entry->text = span_head(gguf_string(cursor), LONGEST_KEPT_TEXT);
        reader_require(&cursor->reader, arena_keep(arena, &entry->text, cursor->reader.error));
    } else {
        entry->bits = gguf_number(cursor, dtype_of_value(entry->type)->size);
    }
}

bool gguf_read_metadata(struct gguf_metadata *metadata, struct gguf_cursor *cursor, uint64_t count,
                        struct arena *arena)
{
    struct reader *reader = &cursor->reader;
    if (count > LIMIT_GGUF_KEYS)
        return reader_over_limit(reader, LIMIT_GGUF_KEYS, "keys in its metadata");
    struct gguf_entry *entries = reader_allocate(reader, arena, count, sizeof *entries);
    *metadata = (struct gguf_metadata){.source = reader->source,
                                       .is_big_endian = cursor->is_big_endian,
                                       .entries = entries,
                                       .count = count};
    for (size_t i = 0; i < count && gguf_is_sound(cursor); i++)
        read_entry(metadata, cursor, &entries[i], arena);
    return gguf_is_sound(cursor);
}

const struct gguf_entry *gguf_find(const struct gguf_metadata *metadata, const char *key)
{
    for (size_t i = 0; i < metadata->count; i++)
        if (span_is(metadata->entries[i].key, key))
            return &metadata->entries[i];
    return NULL;
}

uint64_t gguf_count_of(const struct gguf_entry *entry)
{
    const struct dtype *dtype = entry ? dtype_of_value(entry->type) : NULL;
    if (!dtype || (dtype->kind != KIND_SIGNED && dtype->kind != KIND_UNSIGNED))
        return 0;
    return widen_integer(dtype, &entry->bits) < 0 ? 0 : entry->bits;
}

uint64_t gguf_length_of(const struct gguf_entry *entry)
{
    return entry && entry->type == TYPE_ARRAY ? entry->bits : 0;
}

struct span gguf_text_of(const struct gguf_entry *entry)
{
    return entry && entry->type == TYPE_STRING ? entry->text : SPAN("");
}

/* What Jansson has no number for becomes a string: NaN, infinity, and integers from 2^63 up. */
static json_t *json_of_number(const struct dtype *dtype, uint64_t bits)
{
    if (dtype->kind == KIND_BOOL)
        return json_boolean(bits);
    if (dtype->kind != KIND_FLOAT) {
        __int128 integer = widen_integer(dtype, &bits);
        return integer > INT64_MAX ? json_sprintf("%" PRIu64, bits)
                                   : json_integer((json_int_t)integer);
    }
    double real;
    widen_to_doubles(dtype, &bits, 1, &real);
    return isfinite(real) ? json_real(real) : json_string(real_format(real, 'g', 1).text);
}

struct translation {
    struct gguf_cursor cursor;
    uint64_t value_count;
};

static json_t *read_value(struct translation *translation, uint32_t type, int depth)
{
    struct gguf_cursor *cursor = &translation->cursor;
    if (type == TYPE_STRING)
        return json_name(gguf_string(cursor));
    if (type != TYPE_ARRAY) {
        const struct dtype *dtype = dtype_of_value(type);
        return json_of_number(dtype, gguf_number(cursor, dtype->size));
    }
    uint32_t item_type = read_type(cursor);
    uint64_t length = gguf_number(cursor, sizeof length);
    if (length > LIMIT_GGUF_VALUES - translation->value_count || depth > LIMIT_NESTING) {
        reader_over_limit(&cursor->reader, LIMIT_GGUF_VALUES, "values in its metadata");
        return NULL;
    }
    translation->value_count += length;
    json_t *array = json_array();
    for (uint64_t i = 0; array && i < length && gguf_is_sound(cursor); i++)
        array = json_with_item(array, read_value(translation, item_type, depth + 1));
    return array;
}

json_t *gguf_metadata_as_json(const struct gguf_metadata *metadata, struct error *error)
{
    json_t *object = json_object();
    struct translation translation = {.cursor.is_big_endian = metadata->is_big_endian};
    struct gguf_cursor *cursor = &translation.cursor;
    if (metadata->count)
        cursor->reader = reader_on(metadata->source, error);
    for (size_t i = 0; object && i < metadata->count && gguf_is_sound(cursor); i++) {
        cursor->at = metadata->entries[i].offset;
        json_t *value = read_value(&translation, read_type(cursor), 1);
        object = json_with_member(object, metadata->entries[i].key, value);
    }
    gguf_cursor_free(cursor);
    if (!gguf_is_sound(cursor)) {
        json_decref(object);
        return NULL;
    }
    if (!object)
        (void)fail_memory(error);
    return object;
}
