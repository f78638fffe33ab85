#include "formats/tfjs/manifest.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/tfjs/shards.h"
#include "model/json.h"
#include "tensor/plain.h"
#include "tensor/string_chain.h"
#include "tensor/tensor.h"

#include <inttypes.h>

#define STRING_LENGTH_SIZE sizeof(uint32_t)

/* The tensors of one group are neighbours in the list. */
struct group {
    struct tensor_list *list;
    struct shards *shards;
    size_t first;
    size_t count;
    uint64_t *starts; /* of each, and of the end */
    size_t located;   /* so many have a known end */
};

static struct tensor *tensor_at(const struct group *group, size_t n)
{
    return &BUFFER_ITEMS(&group->list->tensors, struct tensor)[group->first + n];
}

/* Or -1. To JavaScript, 8.0 is 8. */
static int64_t read_extent(const json_t *given)
{
    if (json_is_integer(given))
        return MAX(json_integer_value(given), -1);
    double real = json_is_real(given) ? json_real_value(given) : -1;
    return real >= 0 && real <= UINT32_MAX && real == (uint32_t)real ? (int64_t)real : -1;
}

static bool read_shape(struct tensor_list *list, const json_t *dims, struct shape *shape,
                       struct error *error)
{
    int64_t extents[LIMIT_RANK];
    *shape = SHAPE_UNKNOWN;
    for (size_t axis = 0; axis < MIN(json_array_size(dims), LIMIT_RANK); axis++)
        extents[axis] = read_extent(json_array_get(dims, axis));
    return !json_is_array(dims) ||
           shape_keep(shape, extents, json_array_size(dims), list->set->path, list->arena, error);
}

static uint32_t stored_dtype(const json_t *entry, const json_t *quantization)
{
    static const char *const plain[] = {"float32", "int32", "bool", "complex64", "string", NULL};
    static const char *const narrow[] = {"uint8", "uint16", "float16", NULL};
    struct span name = json_text(quantization ? quantization : entry, "dtype");
    return span_among(name, quantization ? narrow : plain) ? dtype_named(name.data)
                                                           : dtype_numbered(0);
}

static bool read_quantization(struct tensor_list *list, struct tensor *tensor, const json_t *entry,
                              const json_t *given, struct error *error)
{
    const json_t *scale = json_object_get(given, "scale");
    const json_t *least = json_object_get(given, "min");
    if (tensor->fault || tensor->dtype == DTYPE_FLOAT16)
        return true;
    if (!json_is_number(scale) || !json_is_number(least))
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "is quantized without a scale and a min; convert it again",
                                  error);
    struct single {
        struct quantization quantization;
        double scale;
    } *kept = ARENA_NEW(list->arena, struct single, 1, error);
    if (!kept)
        return false;
    kept->scale = json_number_value(scale);
    kept->quantization =
        (struct quantization){.axis = -1,
                              .count = 1,
                              .scales = &kept->scale,
                              .offset = json_number_value(least),
                              .stands_for_integers = span_is(json_text(entry, "dtype"), "int32")};
    tensor->quantization = &kept->quantization;
    return true;
}

static bool add_entry(struct tensor_list *list, const json_t *entry, struct error *error)
{
    const json_t *quantization = json_object_get(entry, "quantization");
    struct shape shape;
    quantization = json_is_object(quantization) ? quantization : NULL;
    if (!read_shape(list, json_object_get(entry, "shape"), &shape, error))
        return false;
    struct tensor *tensor = tensor_list_add(list, json_text(entry, "name"),
                                            stored_dtype(entry, quantization), shape, error);
    return tensor && (!quantization || read_quantization(list, tensor, entry, quantization, error));
}

static bool step_to_string(struct reader *reader, struct region region, uint64_t *at,
                           struct region *string)
{
    uint32_t size;
    if (!reader_copy(reader, *at, &size, sizeof size))
        return false;
    *string = (struct region){region.source, *at + sizeof size, size};
    *at += sizeof size + size;
    return *at <= region.offset + region.size ||
           reader_damaged(reader, string->offset, "a string is too long");
}

/* Moves on to where the tensor ends. It stays unknown if its strings cannot be read. */
static bool pass_over(const struct tensor *tensor, const struct source *stream, uint64_t *at,
                      bool *is_known, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(stream, error);
    uint64_t elements;
    uint64_t size;
    *is_known = shape_elements(tensor->shape, &elements) && tensor_dtype(tensor)->name &&
                multiply_fits(elements, tensor->element_size, &size) &&
                size <= LIMIT_TENSOR_BYTES && add_fits(*at, size, at) && *at < INT64_MAX;
    struct region string;
    for (uint64_t i = 0; *is_known && tensor->dtype == DTYPE_STRING && i < elements; i++)
        *is_known = step_to_string(&reader, whole_of(stream), at, &string);
    return !reader.failed || error_is_permanent(error);
}

static bool locate_entries(struct group *group, struct error *error)
{
    uint64_t at = 0;
    bool is_known = true;
    for (group->located = 0; group->located < group->count; group->starts[++group->located] = at) {
        if (!pass_over(tensor_at(group, group->located), &group->shards->stream, &at, &is_known,
                       error))
            return false;
        if (!is_known)
            break;
    }
    return true;
}

/* Unless every byte is accounted for, a shard that is cut would shift all that follows it. */
static bool place_shards(struct group *group, struct error *error)
{
    struct shards *shards = group->shards;
    if (!locate_entries(group, error))
        return false;
    uint64_t needed = group->starts[group->located];
    if (shards->count == 1 ||
        (group->located == group->count && !shards->lost && needed <= shards_size(shards)))
        return true;
    uint64_t each = shards_place_evenly(shards);
    if (!locate_entries(group, error))
        return false;
    needed = group->starts[group->located];
    if (each && group->located == group->count && divide_up(needed, each) != shards->count) {
        shards->placed = 1;
        shards->stream.size = shards->items->source ? shards->items->source->size : 0;
        if (!locate_entries(group, error))
            return false;
    }
    if (shards->lost)
        return true;
    error_set(error, ERROR_SHORT_SHARD,
              "the group of shards that starts with %s holds %" PRIu64 " of %" PRIu64
              " bytes, and smfs cannot tell which is cut; wait if they are being copied, or copy "
              "them again",
              shards->items->source->path, shards_size(shards),
              MAX(needed, shards_size(shards) + 1));
    return (shards->lost = arena_fault(group->list->arena, error));
}

static bool store_entry(const struct group *group, size_t n, struct error *error)
{
    struct tensor_list *list = group->list;
    struct tensor *tensor = tensor_at(group, n);
    uint64_t start = group->starts[MIN(n, group->located)];
    if (tensor->fault)
        return true;
    if (n > group->located)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "follows one whose size is unknown, so it cannot be found; mend "
                                  "that one first",
                                  error);
    /* Strings that could not be passed over reach beyond what is there. */
    uint64_t end = n < group->located ? group->starts[n + 1]
                                      : MAX(start, group->shards->stream.size) + STRING_LENGTH_SIZE;
    const struct fault *fault;
    struct region place = shards_find(group->shards, start, end - start, &fault);
    if (!place.source)
        return reject_for_part(list, tensor, fault, error);
    if (!range_fits(place.offset, place.size, place.source->size))
        return reject_as_cut(list, tensor, place, error);
    return tensor->dtype == DTYPE_STRING
               ? store_as_chain(list, tensor, place, step_to_string, error)
               : store_plainly(list, tensor, place.source, place.offset, false, error);
}

/* TensorFlow.js would load them all the same, and compute with whatever lies there. */
static bool check_surplus(const struct group *group, struct problems *problems, struct error *error)
{
    const char *path = group->list->set->path;
    struct shards *shards = group->shards;
    uint64_t needed = group->starts[group->located];
    if (group->located < group->count || shards->lost || shards_size(shards) <= needed)
        return true;
    error_set(error, ERROR_DAMAGED,
              "%s lists %" PRIu64 " bytes in the group of shards that starts with %s, which has "
              "%" PRIu64 ", so its values may have shifted or be another model's; copy both again, "
              "and not as text" OR_NOVERIFY,
              path, needed, shards->items->source->path, shards_size(shards));
    problems_report(problems, SEVERITY_ERROR, PROBLEM_SURPLUS_BYTES, path, "%s", error->message);
    return source_distrust(&shards->stream, group->list->arena, error);
}

static bool read_group(struct tensor_list *list, struct part_cache *parts, const json_t *given,
                       struct error *error)
{
    const json_t *entries = json_object_get(given, "weights");
    if (!json_is_array(entries))
        return fail(error, ERROR_DAMAGED, "%s is damaged: a group has no weights; " COPY_AGAIN,
                    parts->index);
    struct group group = {list, NULL, BUFFER_COUNT(&list->tensors, struct tensor),
                          json_array_size(entries)};
    if (!group.count)
        return true;
    AUTO(free_pointer) uint64_t *starts = group.starts = calloc(group.count + 1, sizeof *starts);
    if (!starts)
        return fail_memory(error);
    for (size_t i = 0; i < group.count; i++)
        if (!add_entry(list, json_array_get(entries, i), error))
            return false;
    group.shards = shards_open(json_object_get(given, "paths"), parts, error);
    if (!group.shards || !place_shards(&group, error) ||
        !check_surplus(&group, &parts->model->problems, error))
        return false;
    for (size_t i = 0; i < group.count; i++)
        if (!store_entry(&group, i, error))
            return false;
    return true;
}

bool manifest_read(struct model *model, const json_t *groups, const char *path, struct error *error)
{
    AUTO(tensor_list_free) struct tensor_list list = {&model->tensors, &model->arena};
    AUTO(part_cache_free) struct part_cache parts = {model, path};
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (!read_group(&list, &parts, json_array_get(groups, i), error))
            return false;
    return tensor_list_finish(&list, error);
}

void manifest_label(const json_t *groups, const struct tensor_set *set, struct tensor_label *labels)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *entries = json_object_get(json_array_get(groups, i), "weights");
        for (size_t j = 0; j < json_array_size(entries); j++) {
            const json_t *entry = json_array_get(entries, j);
            const struct tensor *tensor = tensor_find(set, json_text(entry, "name"));
            if (tensor && span_is(json_text(entry, "group"), "optimizer"))
                labels[tensor_number(tensor)].role = ROLE_OPTIMIZER;
        }
    }
}
