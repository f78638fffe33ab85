/* Numbers that a tensor lists in a field of their type, mostly as varints. The first read goes
 * through them all and notes where some lie, so that any range is a few steps away. */
#include "base/escape.h"
#include "base/window.h"
#include "formats/onnx/parser.h"

#define VALUES_PER_MARK 2048

struct typed_source {
    struct source source;
    struct typed_values values;
    const struct tensor_set *set;
    struct span key;
};

struct cursor {
    uint64_t at;
    uint64_t run_end; /* of the packed field that it is in */
};

struct typed_values onnx_field_of_type(uint32_t dtype)
{
    size_t size = dtype_of(dtype)->size;
    switch (dtype) {
    case DTYPE_FLOAT32:
    case DTYPE_COMPLEX64:
        return (struct typed_values){
            .field = TENSOR_FLOATS, .type = WIRE_FIXED32, .width = sizeof(float)};
    case DTYPE_FLOAT64:
    case DTYPE_COMPLEX128:
        return (struct typed_values){
            .field = TENSOR_DOUBLES, .type = WIRE_FIXED64, .width = sizeof(double)};
    case DTYPE_INT64:
        return (struct typed_values){.field = TENSOR_INT64S, .type = WIRE_VARINT, .width = size};
    case DTYPE_UINT32:
    case DTYPE_UINT64:
        return (struct typed_values){.field = TENSOR_UINT64S, .type = WIRE_VARINT, .width = size};
    default:
        return (struct typed_values){.field = TENSOR_INT32S, .type = WIRE_VARINT, .width = size};
    }
}

/* False at the end, or if the reader fails. */
static bool next_value(const struct typed_values *values, struct reader *reader,
                       struct cursor *cursor, uint64_t *value)
{
    while (cursor->at >= cursor->run_end) {
        struct wire rest = {reader, cursor->at, values->message.offset + values->message.size};
        struct field field;
        if (!wire_next(&rest, &field))
            return false;
        cursor->at = rest.at;
        if (field.tag == WIRE_TAG(values->field, values->type)) {
            *value = field.value;
            return true;
        }
        if (field.tag == BYTES_TAG(values->field))
            *cursor = (struct cursor){field.body.at, field.body.end};
    }
    struct wire run = {reader, cursor->at, cursor->run_end};
    bool found = wire_number(&run, values->type, value);
    cursor->at = run.at;
    return found;
}

static void *find_marks(const void *subject, struct arena *arena, struct error *error)
{
    const struct typed_source *typed = subject;
    const struct typed_values *values = &typed->values;
    AUTO(reader_free) struct reader reader = reader_on(values->message.source, error);
    AUTO(buffer_free) struct buffer marks = {0};
    struct cursor cursor = {values->message.offset};
    uint64_t count = 0;
    if (typed->set->verification != VERIFY_NEVER && !source_verify(reader.source, error))
        return NULL;
    for (uint64_t value;; count++) {
        if (count % VALUES_PER_MARK == 0)
            BUFFER_PUSH(&marks, cursor);
        if (!next_value(values, &reader, &cursor, &value))
            break;
    }
    if (!reader.failed && count != values->count)
        error_set(error, ERROR_DAMAGED,
                  "%s: tensor %s has not as many values as its shape needs; " COPY_AGAIN,
                  reader.source->path, show(typed->key).text);
    return !reader.failed && count == values->count ? arena_adopt(arena, &marks, error) : NULL;
}

static bool read_typed(const struct source *source, uint64_t offset, void *out, size_t size,
                       struct error *error)
{
    const struct typed_source *typed = (const struct typed_source *)source;
    const struct typed_values *values = &typed->values;
    const struct cursor *marks = memo_get(typed->set->memo, find_marks, typed, error);
    if (!marks)
        return false;
    AUTO(reader_free) struct reader reader = reader_on(values->message.source, error);
    struct window window = window_on(offset, out, size);
    uint64_t mark = offset / values->width / VALUES_PER_MARK;
    struct cursor cursor = marks[mark];
    char bytes[VALUES_PER_MARK * sizeof(uint64_t)];
    window.position = mark * VALUES_PER_MARK * values->width;
    while (!window_is_full(&window)) {
        size_t wanted = MIN(window.end - window.position, VALUES_PER_MARK * values->width);
        size_t filled = 0;
        for (uint64_t value; filled < wanted; filled += values->width) {
            if (!next_value(values, &reader, &cursor, &value))
                return reader_damaged(&reader, cursor.at, "a tensor's values end too early");
            memcpy(bytes + filled, &value, sizeof value);
        }
        window_put(&window, (struct span){bytes, filled});
    }
    return true;
}

const struct source *onnx_typed_source(struct tensor_list *list, struct span key,
                                       struct typed_values values, struct error *error)
{
    struct typed_source *typed = ARENA_NEW(list->arena, struct typed_source, 1, error);
    if (!typed)
        return NULL;
    *typed = (struct typed_source){{.path = values.message.source->path,
                                    .size = values.count * values.width,
                                    .read = read_typed},
                                   values,
                                   list->set,
                                   key};
    return &typed->source;
}
