#include "formats/safetensors/header.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/state_dict/json_cursor.h"
#include "tensor/packed.h"
#include "tensor/plain.h"

#include <inttypes.h>
#include <stdio.h>

/* The range of the data that a tensor claims. */
struct claim {
    uint64_t start;
    uint64_t end;
    size_t tensor; /* its number in the list */
};

struct header {
    const struct source *source;
    uint64_t data_start;
    struct tensor_list *list;
    struct buffer claims;
    bool has_faults;
};

static uint32_t type_named(struct span name)
{
    if (span_is(name, "F4"))
        return DTYPE_FLOAT4_E2M1FN;
    if (span_is(name, "F6_E2M3"))
        return DTYPE_FLOAT6_E2M3FN;
    if (span_is(name, "F6_E3M2"))
        return DTYPE_FLOAT6_E3M2FN;
    for (uint32_t id = 0; id < DTYPE_COUNT; id++) {
        const struct dtype *dtype = dtype_of(id);
        /* TensorFlow's qint16 and the like are written as the plain types. */
        if (dtype->safetensors && span_is(name, dtype->safetensors) && dtype->name[0] != 'q')
            return id;
    }
    return name.size ? DTYPE_OBJECT : DTYPE_INVALID;
}

/* Or -1. */
static int64_t size_at(const json_t *array, size_t index)
{
    const json_t *item = json_array_get(array, index);
    return json_is_integer(item) && json_integer_value(item) >= 0 ? json_integer_value(item) : -1;
}

static bool read_shape(struct header *header, const json_t *array, struct shape *shape,
                       struct error *error)
{
    int64_t dims[LIMIT_RANK];
    size_t rank = json_array_size(array);
    for (size_t axis = 0; axis < MIN(rank, LIMIT_RANK); axis++)
        dims[axis] = size_at(array, axis);
    *shape = SHAPE_UNKNOWN;
    return !json_is_array(array) ||
           shape_keep(shape, dims, rank, header->source->path, header->list->arena, error);
}

static bool place_tensor(struct header *header, struct tensor *tensor, const json_t *entry,
                         struct error *error)
{
    struct tensor_list *list = header->list;
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t start = size_at(offsets, 0);
    int64_t end = size_at(offsets, 1);
    char what[512];
    if (json_array_size(offsets) != 2 || start < 0 || end < start)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "has no valid data_offsets; " COPY_AGAIN, error);
    if (!dtype_bits(tensor_dtype(tensor))) {
        snprintf(what, sizeof what, "has the type %s, which this smfs does not know; update smfs",
                 show(json_text(entry, "dtype")).text);
        return tensor_list_reject(list, tensor, ERROR_UNSUPPORTED, what, error);
    }
    uint64_t size = packed_size(tensor);
    if (size != (uint64_t)(end - start)) {
        snprintf(what, sizeof what,
                 "is given %" PRId64 " bytes, but its type and shape need %" PRIu64 "; " COPY_AGAIN,
                 end - start, size);
        return tensor_list_reject(list, tensor, ERROR_DAMAGED, what, error);
    }
    uint64_t offset = header->data_start + (uint64_t)start;
    if (!store_raw(list, tensor, (struct region){header->source, offset, size}, error))
        return false;
    struct claim claim = {offset, offset + size, BUFFER_COUNT(&list->tensors, struct tensor) - 1};
    if (size && !tensor->fault)
        BUFFER_PUSH(&header->claims, claim);
    return buffer_ok(&header->claims, error);
}

static bool add_tensor(struct header *header, struct span key, const json_t *entry,
                       struct error *error)
{
    uint32_t dtype = type_named(json_text(entry, "dtype"));
    struct shape shape;
    if (!read_shape(header, json_object_get(entry, "shape"), &shape, error))
        return false;
    struct tensor *tensor = tensor_list_add(header->list, key, dtype, shape, error);
    if (!tensor || !(tensor->fault || place_tensor(header, tensor, entry, error)))
        return false;
    header->has_faults |= tensor->fault != NULL;
    return true;
}

static bool read_entries(struct header *header, json_t *metadata, struct error *error)
{
    uint64_t end = MIN(header->data_start, header->source->size);
    struct region text = {header->source, HEADER_START, end - HEADER_START};
    AUTO(json_cursor_free) struct json_cursor cursor = json_cursor_on(text, error);
    json_cursor_enter(&cursor);
    for (struct span key; json_cursor_next(&cursor, &key);) {
        if (span_is(key, "__metadata__"))
            json_cursor_merge(&cursor, metadata);
        else if (!json_cursor_value(&cursor) || !add_tensor(header, key, cursor.value, error))
            return false;
    }
    return json_cursor_finish(&cursor);
}

static int by_start(const void *a, const void *b)
{
    const struct claim *first = a;
    const struct claim *second = b;
    int order = ORDER(first->start, second->start);
    return order ? order : ORDER(first->tensor, second->tensor);
}

static bool reject_overlap(struct header *header, const struct claim *claim,
                           const struct claim *other, struct error *error)
{
    struct tensor *tensors = BUFFER_ITEMS(&header->list->tensors, struct tensor);
    char what[512];
    snprintf(what, sizeof what, "overlaps tensor %s; " COPY_AGAIN,
             show(tensors[other->tensor].key).text);
    header->has_faults = true;
    return tensor_list_reject(header->list, &tensors[claim->tensor], ERROR_DAMAGED, what, error);
}

/* The tensors have to tile the data. Of two that overlap, there is no telling which is right. */
static bool check_tiling(struct header *header, uint64_t *unclaimed, struct error *error)
{
    struct claim *claims = BUFFER_ITEMS(&header->claims, struct claim);
    size_t count = BUFFER_COUNT(&header->claims, struct claim);
    sort_items(claims, count, sizeof *claims, by_start);
    *unclaimed = header->source->size - header->data_start;
    for (size_t i = 0, furthest = 0; i < count; i++) {
        if (i && claims[i].start < claims[furthest].end &&
            !(reject_overlap(header, &claims[i], &claims[furthest], error) &&
              reject_overlap(header, &claims[furthest], &claims[i], error)))
            return false;
        if (claims[i].end > claims[furthest].end)
            furthest = i;
        *unclaimed -= claims[i].end - claims[i].start;
    }
    return true;
}

static void header_free(struct header *header)
{
    buffer_free(&header->claims);
}

bool safetensors_load(const struct source *source, struct tensor_list *list, json_t *metadata,
                      struct problems *problems, struct error *error)
{
    uint64_t size;
    if (source->size < HEADER_START)
        return fail_cut_header(source, HEADER_START, error);
    if (!source_read_step(source, 0, &size, sizeof size, error))
        return false;
    if (size > LIMIT_HEADER_BYTES)
        return fail(error, ERROR_DAMAGED,
                    "%s is damaged, or no safetensors file: it claims a header of %" PRIu64
                    " bytes, and the format's limit is %d; " COPY_AGAIN,
                    source->path, size, LIMIT_HEADER_BYTES);

    AUTO(header_free) struct header header = {source, HEADER_START + size, list};
    bool is_whole = read_entries(&header, metadata, error);
    if (!is_whole && error->code != ERROR_DAMAGED)
        return false;
    if (header.data_start > source->size)
        return fail_cut_header(source, header.data_start, error);
    uint64_t unclaimed;
    if (!is_whole || !check_tiling(&header, &unclaimed, error))
        return false;
    if (unclaimed && !header.has_faults)
        problems_report(problems, SEVERITY_ERROR, error_code_name(ERROR_DAMAGED), source->path,
                        "%s has %" PRIu64 " bytes that belong to no tensor, so safetensors refuses "
                        "it, and its values may have shifted; " COPY_AGAIN,
                        source->path, unclaimed);
    return true;
}
