#include "formats/safetensors/header.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/state_dict/json_cursor.h"
#include "io/slice.h"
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
    struct source *source;
    uint64_t data_start;
    struct tensor_list *list;
    struct problems *problems;
    struct buffer claims;
    uint64_t data_end; /* the furthest that any entry reaches, even one that cannot be read */
    bool has_faults;
};

static uint32_t type_named(struct span name)
{
    for (uint32_t id = 0; id < DTYPE_COUNT; id++) {
        const struct dtype *dtype = dtype_of(id);
        /* TensorFlow's qint16 and the like are written as the plain types. */
        if (dtype->safetensors && span_is(name, dtype->safetensors) && !dtype_is_for_quantizing(id))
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

/* Where an entry's bytes start and end in the data. */
static bool read_offsets(const json_t *entry, int64_t *start, int64_t *end)
{
    const json_t *offsets = json_object_get(entry, "data_offsets");
    *start = size_at(offsets, 0);
    *end = size_at(offsets, 1);
    return json_array_size(offsets) == 2 && *start >= 0 && *end >= *start;
}

/* One that does not say may reach anywhere. */
static uint64_t reach_of(const struct header *header, const json_t *entry)
{
    int64_t start;
    int64_t end;
    return read_offsets(entry, &start, &end) ? header->data_start + (uint64_t)end : UINT64_MAX;
}

static bool place_tensor(struct header *header, struct tensor *tensor, const json_t *entry,
                         struct error *error)
{
    struct tensor_list *list = header->list;
    int64_t start;
    int64_t end;
    char what[512];
    if (!read_offsets(entry, &start, &end))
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
    if (!tensor->fault)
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
    header->data_end = MAX(header->data_end, reach_of(header, entry));
    return true;
}

static void report_refusal(const struct header *header, const char *cause)
{
    const char *path = header->source->path;
    problems_report(header->problems, SEVERITY_ERROR, PROBLEM_UNLOADABLE, path,
                    "%s has %s, so safetensors refuses it; smtool edit writes a copy that it loads",
                    path, cause);
}

static bool holds_only_text(json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!json_is_string(json_object_iter_value(at)))
            return false;
    return true;
}

static bool read_metadata(struct header *header, struct json_cursor *cursor, json_t *metadata,
                          struct error *error)
{
    json_auto_t *own = json_object();
    bool is_object = json_cursor_sees_object(cursor);
    bool is_read = json_cursor_merge(cursor, own);
    if (json_object_update(metadata, own) != 0)
        return fail_memory(error);
    if (!is_read)
        return false;
    if (is_object ? !holds_only_text(own) : !json_is_null(cursor->value))
        report_refusal(header, "metadata that is not text");
    return true;
}

static bool read_entries(struct header *header, json_t *metadata, struct error *error)
{
    uint64_t end = MIN(header->data_start, header->source->size);
    struct region text = {header->source, HEADER_START, end - HEADER_START};
    AUTO(json_cursor_free) struct json_cursor cursor = json_cursor_on(text, error);
    json_cursor_enter(&cursor);
    for (struct span key; json_cursor_next(&cursor, &key);) {
        bool is_read =
            span_is(key, "__metadata__")
                ? read_metadata(header, &cursor, metadata, error)
                : json_cursor_value(&cursor) && add_tensor(header, key, cursor.value, error);
        if (!is_read)
            return false;
    }
    return json_cursor_finish(&cursor);
}

static int by_start(const void *a, const void *b)
{
    const struct claim *first = a;
    const struct claim *second = b;
    int order = ORDER(first->start, second->start);
    order = order ? order : ORDER(first->end, second->end);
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

/* Of two tensors that overlap, there is no telling which is right. */
static bool check_overlaps(struct header *header, struct error *error)
{
    const struct claim *claims = BUFFER_ITEMS(&header->claims, struct claim);
    const struct claim *furthest = NULL;
    for (size_t i = 0; i < BUFFER_COUNT(&header->claims, struct claim); i++) {
        const struct claim *claim = &claims[i];
        if (claim->start == claim->end)
            continue;
        bool overlaps = furthest && claim->start < furthest->end;
        if (overlaps && (!reject_overlap(header, claim, furthest, error) ||
                         !reject_overlap(header, furthest, claim, error)))
            return false;
        if (!furthest || claim->end > furthest->end)
            furthest = claim;
    }
    return true;
}

/* Where a tensor has a fault, only the bytes after the last are known to be no tensor's. */
static uint64_t count_unclaimed(const struct header *header)
{
    uint64_t size = header->source->size;
    if (header->has_faults)
        return size - MIN(header->data_end, size);
    const struct claim *claims = BUFFER_ITEMS(&header->claims, struct claim);
    uint64_t unclaimed = size - header->data_start;
    for (size_t i = 0; i < BUFFER_COUNT(&header->claims, struct claim); i++)
        unclaimed -= claims[i].end - claims[i].start;
    return unclaimed;
}

/* Each has to start where the one before it ends, even if it is empty. */
static bool are_end_to_end(const struct header *header)
{
    const struct claim *claims = BUFFER_ITEMS(&header->claims, struct claim);
    for (size_t i = 0; i < BUFFER_COUNT(&header->claims, struct claim); i++)
        if (claims[i].start != (i ? claims[i - 1].end : header->data_start))
            return false;
    return true;
}

/* The tensors have to tile the data. */
static bool check_tiling(struct header *header, struct error *error)
{
    struct source *source = header->source;
    sort_items(header->claims.data, BUFFER_COUNT(&header->claims, struct claim),
               sizeof(struct claim), by_start);
    if (!check_overlaps(header, error))
        return false;
    uint64_t unclaimed = count_unclaimed(header);
    if (unclaimed) {
        error_set(error, ERROR_DAMAGED,
                  "%s has %" PRIu64 " bytes that belong to no tensor, so safetensors refuses it, "
                  "and its values may have shifted; " COPY_AGAIN OR_NOVERIFY,
                  source->path, unclaimed);
        return problems_absorb(header->problems, source->path, error) &&
               source_distrust(source, header->list->arena, error);
    }
    if (!header->has_faults && !are_end_to_end(header))
        report_refusal(header, "an empty tensor that starts where no other ends");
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

    /* The tensors are read through a source of their own, which may turn out not to be trusted. */
    AUTO(header_free)
    struct header header = {
        .source = slice_open(whole_of(source), source->path, list->arena, error),
        .data_start = HEADER_START + size,
        .list = list,
        .problems = problems,
        .data_end = HEADER_START + size,
    };
    if (!header.source)
        return false;
    bool is_whole = read_entries(&header, metadata, error);
    if (!is_whole && error->code != ERROR_DAMAGED)
        return false;
    if (header.data_start > source->size)
        return fail_cut_header(source, header.data_start, error);
    return is_whole && check_tiling(&header, error);
}
