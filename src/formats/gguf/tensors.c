#include "formats/gguf/tensors.h"

#include "base/escape.h"
#include "formats/gguf/blocks.h"
#include "tensor/plain.h"

#include <inttypes.h>
#include <stdio.h>

/* By ggml's number. The gaps are types that were withdrawn, or that hold only intermediate results.
 */
static const uint32_t dtypes[] = {
    [0] = DTYPE_FLOAT32,  [1] = DTYPE_FLOAT16, [2] = DTYPE_Q4_0,      [3] = DTYPE_Q4_1,
    [6] = DTYPE_Q5_0,     [7] = DTYPE_Q5_1,    [8] = DTYPE_Q8_0,      [10] = DTYPE_Q2_K,
    [11] = DTYPE_Q3_K,    [12] = DTYPE_Q4_K,   [13] = DTYPE_Q5_K,     [14] = DTYPE_Q6_K,
    [16] = DTYPE_IQ2_XXS, [17] = DTYPE_IQ2_XS, [18] = DTYPE_IQ3_XXS,  [19] = DTYPE_IQ1_S,
    [20] = DTYPE_IQ4_NL,  [21] = DTYPE_IQ3_S,  [22] = DTYPE_IQ2_S,    [23] = DTYPE_IQ4_XS,
    [24] = DTYPE_INT8,    [25] = DTYPE_INT16,  [26] = DTYPE_INT32,    [27] = DTYPE_INT64,
    [28] = DTYPE_FLOAT64, [29] = DTYPE_IQ1_M,  [30] = DTYPE_BFLOAT16, [34] = DTYPE_TQ1_0,
    [35] = DTYPE_TQ2_0,   [39] = DTYPE_MXFP4,  [40] = DTYPE_NVFP4,    [41] = DTYPE_Q1_0,
};

static uint32_t dtype_for(uint32_t type)
{
    return type < COUNT_OF(dtypes) && dtypes[type] ? dtypes[type] : dtype_numbered(type);
}

static bool has_whole_blocks(const struct tensor *tensor)
{
    struct shape shape = tensor->shape;
    int64_t row = shape.rank ? shape.dims[shape.rank - 1] : 1;
    return !tensor_has_blocks(tensor) || row % tensor_dtype(tensor)->block.elements == 0;
}

static bool store(struct tensor_list *list, struct tensor *tensor, const struct gguf_header *header,
                  const struct gguf_tensor *entry, struct error *error)
{
    const struct gguf_metadata *file = &header->metadata;
    struct region region = {.source = file->source,
                            .size = dtype_stored_size(tensor_dtype(tensor), tensor->elements)};
    if (entry->offset % header->alignment || entry->offset > INT64_MAX)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "has an offset at which no tensor can start; " COPY_AGAIN, error);
    if (!has_whole_blocks(tensor))
        return tensor_list_reject(list, tensor, ERROR_DAMAGED,
                                  "has rows that are no whole number of blocks; " COPY_AGAIN,
                                  error);
    region.offset = header->data_start + entry->offset;
    if (tensor->elements && !range_fits(region.offset, region.size, region.source->size))
        return reject_as_cut(list, tensor, region, error);
    if (tensor_has_blocks(tensor))
        return store_blocks(list, tensor, region, file->is_big_endian, error);
    if (tensor->element_size)
        return store_plainly(list, tensor, region.source, region.offset, file->is_big_endian,
                             error);
    char what[128];
    snprintf(what, sizeof what,
             "has ggml's type %" PRIu32 ", which this smfs does not know; update smfs, or "
             "quantize the model to another type",
             entry->type);
    return tensor_list_reject(list, tensor, ERROR_UNSUPPORTED, what, error);
}

struct extent {
    uint64_t start;
    uint64_t end;
    struct tensor *tensor;
};

static int earliest_first(const void *a, const void *b)
{
    const struct extent *first = a;
    const struct extent *second = b;
    if (first->start != second->start)
        return ORDER(first->start, second->start);
    return ORDER(first->tensor, second->tensor);
}

static bool reject_for(struct tensor_list *list, struct tensor *tensor, const struct tensor *other,
                       struct error *error)
{
    char what[512];
    snprintf(what, sizeof what, "shares bytes with tensor %s; " COPY_AGAIN, show(other->key).text);
    return tensor_list_reject(list, tensor, ERROR_DAMAGED, what, error);
}

/* Either of two tensors that overlap may be the wrong one. */
static bool reject_overlaps(struct tensor_list *list, struct tensor *tensors, size_t count,
                            struct error *error)
{
    AUTO(buffer_free) struct buffer all = {0};
    for (struct tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        struct region place = tensor_place(tensor);
        struct extent extent = {
            .start = place.offset, .end = place.offset + place.size, .tensor = tensor};
        if (place.size)
            BUFFER_PUSH(&all, extent);
    }
    const struct extent *extents = BUFFER_ITEMS(&all, struct extent);
    size_t extent_count = BUFFER_COUNT(&all, struct extent);
    sort_items(all.data, extent_count, sizeof *extents, earliest_first);
    for (size_t i = 1, longest = 0; i < extent_count; i++) {
        struct tensor *earlier = extents[longest].tensor;
        if (extents[i].start < extents[longest].end &&
            (!reject_for(list, extents[i].tensor, earlier, error) ||
             !reject_for(list, earlier, extents[i].tensor, error)))
            return false;
        if (extents[i].end > extents[longest].end)
            longest = i;
    }
    return buffer_ok(&all, error);
}

/* No size is stored, so bytes that no tensor takes are all that shows a wrong type or shape. */
static void report_gaps(const struct gguf_header *header, const struct tensor *tensors,
                        struct problems *problems)
{
    const struct source *source = header->metadata.source;
    uint64_t end = header->data_start;
    bool is_end_known = true;
    for (size_t i = 0; i < header->tensor_count; i++) {
        struct region place = tensor_place(&tensors[i]);
        if (is_end_known && place.source && place.offset != end) {
            problems_report(problems, SEVERITY_ERROR, PROBLEM_UNLOADABLE, source->path,
                            "%s has tensor %s at byte %" PRIu64 ", but what comes before it ends "
                            "at %" PRIu64 ", so llama.cpp refuses it; " COPY_AGAIN,
                            source->path, show(tensors[i].key).text, place.offset, end);
            return;
        }
        is_end_known = place.source;
        end = place.offset + divide_up(place.size, header->alignment) * header->alignment;
    }
    if (is_end_known && source->size > end)
        problems_report(problems, SEVERITY_WARNING, PROBLEM_TRAILING_BYTES, source->path,
                        "%s has %" PRIu64 " bytes after its last tensor, so its values may have "
                        "shifted; " COPY_AGAIN,
                        source->path, source->size - end);
}

bool gguf_add_tensors(struct tensor_list *list, const struct gguf_header *header,
                      struct problems *problems, struct error *error)
{
    size_t first = BUFFER_COUNT(&list->tensors, struct tensor);
    for (size_t i = 0; i < header->tensor_count; i++) {
        const struct gguf_tensor *entry = &header->tensors[i];
        struct tensor *tensor =
            tensor_list_add(list, entry->name, dtype_for(entry->type), entry->shape, error);
        if (!tensor || (!tensor->fault && !store(list, tensor, header, entry, error)))
            return false;
    }
    if (!header->tensor_count)
        return true;
    struct tensor *tensors = BUFFER_ITEMS(&list->tensors, struct tensor) + first;
    if (!reject_overlaps(list, tensors, header->tensor_count, error))
        return false;
    report_gaps(header, tensors, problems);
    return true;
}
