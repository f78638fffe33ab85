#include "formats/hdf5/listing.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "formats/hdf5/chunked.h"
#include "formats/hdf5/helper_process.h"
#include "formats/hdf5/superblock.h"
#include "model/format.h"
#include "tensor/plain.h"

#include <inttypes.h>

#define MOST_LOSSES_NAMED 20

/* Goes through the records of one file. */
struct parser {
    struct hdf5_listing *listing;
    const struct source *source;
    const struct source *records; /* in which values lie */
    struct span group;            /* the last one; zeroed before the first */
    struct span last_path;
    struct buffer chunks; /* these two await their dataset */
    struct buffer values;
    struct name_budget groups;
    size_t losses;
};

static void parser_free(struct parser *parser)
{
    buffer_free(&parser->chunks);
    buffer_free(&parser->values);
}

void hdf5_listing_free(struct hdf5_listing *listing)
{
    tensor_list_free(&listing->tensors);
    buffer_free(&listing->groups);
    buffer_free(&listing->attributes);
}

static bool take(struct span *rest, void *out, size_t size)
{
    if (rest->size < size)
        return false;
    memcpy(out, rest->data, size);
    *rest = span_from(*rest, size);
    return true;
}

static bool fail_listing(const struct parser *parser, struct error *error)
{
    return fail(error, ERROR_DAMAGED,
                "%s is damaged: libhdf5 crashed or ran out of time or memory after reaching "
                "/%s; " COPY_AGAIN,
                parser->source->path, show(parser->last_path).text);
}

static bool store_values(struct parser *parser, struct tensor *tensor, bool is_big_endian,
                         struct error *error)
{
    struct tensor_list *list = &parser->listing->tensors;
    const struct region *values = BUFFER_ITEMS(&parser->values, struct region);
    size_t count = BUFFER_COUNT(&parser->values, struct region);
    if (tensor->dtype == DTYPE_STRING && count == tensor->elements) {
        values = arena_adopt(list->arena, &parser->values, error);
        store_as_regions(tensor, values);
        return values;
    }
    if (tensor->element_size && !tensor->elements)
        return store_plainly(list, tensor, parser->source, 0, false, error);
    if (tensor->element_size && count == 1 &&
        values->size == tensor->elements * tensor->element_size)
        return store_plainly(list, tensor, parser->records, values->offset, is_big_endian, error);
    return tensor_list_reject(list, tensor, ERROR_DAMAGED, "has a damaged header; " COPY_AGAIN,
                              error);
}

static bool store_chunks(struct parser *parser, struct tensor *tensor,
                         const struct dataset_record *record, const int64_t *chunk_dims,
                         struct error *error)
{
    struct hdf5_listing *listing = parser->listing;
    if (!listing->kept_chunks)
        listing->kept_chunks = kept_chunks_new(listing->tensors.arena, error);
    if (!listing->kept_chunks)
        return false;
    struct chunked_dataset dataset = {.source = parser->source,
                                      .kept = listing->kept_chunks,
                                      .record = record,
                                      .chunk_dims = chunk_dims,
                                      .chunks = BUFFER_ITEMS(&parser->chunks, struct chunk_record),
                                      .count = BUFFER_COUNT(&parser->chunks, struct chunk_record)};
    return store_chunked_dataset(&listing->tensors, tensor, &dataset, error);
}

static bool take_shape(struct parser *parser, struct span *body, size_t rank, struct shape *shape,
                       struct error *error)
{
    int64_t dims[HDF5_MAX_RANK];
    if (rank > HDF5_MAX_RANK || !take(body, dims, rank * sizeof *dims))
        return fail_listing(parser, error);
    return shape_keep(shape, dims, rank, parser->source->path, parser->listing->tensors.arena,
                      error);
}

static bool add_dataset(struct parser *parser, struct span body, struct error *error)
{
    struct tensor_list *list = &parser->listing->tensors;
    struct dataset_record record;
    struct shape shape, chunk = {0};
    if (!take(&body, &record, sizeof record) || record.dtype >= DTYPE_COUNT ||
        dtype_of(record.dtype)->block.elements)
        return fail_listing(parser, error);
    if (!take_shape(parser, &body, record.rank, &shape, error) ||
        (record.layout == LAYOUT_CHUNKED && !take_shape(parser, &body, record.rank, &chunk, error)))
        return false;
    parser->last_path = span_head(body, record.path_size);
    struct tensor *tensor = tensor_list_add(list, parser->last_path, record.dtype, shape, error);
    if (!tensor || !buffer_ok(&parser->chunks, error) || !buffer_ok(&parser->values, error))
        return false;
    if (record.layout >= LAYOUT_UNSUPPORTED) {
        tensor->fault = NULL; /* the helper's reason is more exact */
        return tensor_list_reject(list, tensor,
                                  record.layout == LAYOUT_UNSUPPORTED  ? ERROR_UNSUPPORTED
                                  : record.layout == LAYOUT_OVER_LIMIT ? ERROR_LIMIT
                                                                       : ERROR_DAMAGED,
                                  show(span_from(body, record.path_size)).text, error);
    }
    if (tensor->fault)
        return true;
    if (record.layout == LAYOUT_VALUES || !tensor->element_size)
        return store_values(parser, tensor, record.is_big_endian, error);
    if (record.layout == LAYOUT_CONTIGUOUS)
        return store_plainly(list, tensor, parser->source, record.offset, record.is_big_endian,
                             error);
    return store_chunks(parser, tensor, &record, chunk.dims, error);
}

static bool add_attribute(struct parser *parser, struct span body, struct error *error)
{
    struct attribute_record record;
    if (!parser->group.data || !take(&body, &record, sizeof record))
        return fail_listing(parser, error);
    struct hdf5_attribute attribute = {parser->group, span_head(body, record.name_size),
                                       span_from(body, record.name_size), record.elements};
    BUFFER_PUSH(&parser->listing->attributes, attribute);
    return true;
}

static bool add_loss(struct parser *parser, enum record_kind kind, struct span body,
                     struct error *error)
{
    struct span path = span_before(body, '\0');
    struct span cause = span_from(body, path.size + 1);
    if (kind == RECORD_TOO_NEW)
        error_set(error, ERROR_UNSUPPORTED,
                  "%s: part of /%s seems to need a later libhdf5 (%s); " HDF5_REWRITE_IT,
                  parser->source->path, show(path).text, show(cause).text);
    else
        error_set(error, ERROR_DAMAGED, "%s is damaged: libhdf5 cannot read /%s (%s); " COPY_AGAIN,
                  parser->source->path, show(path).text, show(cause).text);
    parser->listing->tensors.set->incomplete = true;
    return parser->group.data &&
           (++parser->losses > MOST_LOSSES_NAMED ||
            problems_absorb(parser->listing->problems, parser->source->path, error));
}

static bool add_record(struct parser *parser, enum record_kind kind, struct span body,
                       struct error *error)
{
    switch (kind) {
    case RECORD_GROUP:
        parser->group = parser->last_path = body;
        BUFFER_PUSH(&parser->listing->groups, body);
        return name_budget_spend(&parser->groups, body, parser->source->path, error);
    case RECORD_ATTRIBUTE:
        return add_attribute(parser, body, error);
    case RECORD_CHUNK:
        buffer_add_span(&parser->chunks, body);
        return body.size == sizeof(struct chunk_record) || fail_listing(parser, error);
    case RECORD_VALUE: {
        struct region value = {parser->records, 0, body.size};
        value.offset = body.size ? (uint64_t)(body.data - parser->records->bytes) : 0;
        BUFFER_PUSH(&parser->values, value);
        return true;
    }
    case RECORD_DATASET: {
        bool added = add_dataset(parser, body, error);
        parser->chunks.size = parser->values.size = 0;
        return added;
    }
    case RECORD_LOST:
    case RECORD_TOO_NEW:
        return add_loss(parser, kind, body, error);
    default:
        return fail_listing(parser, error);
    }
}

static bool add_records(struct parser *parser, struct span rest, struct error *error)
{
    for (struct record_header header;
         take(&rest, &header, sizeof header) && header.size <= rest.size;
         rest = span_from(rest, header.size)) {
        if (header.kind == RECORD_END && parser->group.data)
            return true;
        if (!keep_going(error) ||
            !add_record(parser, header.kind, span_head(rest, header.size), error))
            return false;
    }
    return fail_listing(parser, error);
}

bool hdf5_list_records(struct hdf5_listing *listing, const struct source *source,
                       struct span records, struct error *error)
{
    struct source *in_memory = ARENA_NEW(listing->tensors.arena, struct source, 1, error);
    if (!in_memory)
        return false;
    *in_memory = source_in_memory(records, source->path);
    in_memory->checksum = source->checksum;
    AUTO(parser_free) struct parser parser = {listing, source, in_memory, .last_path = SPAN("")};
    size_t tensors_before = listing->tensors.tensors.size;
    if (add_records(&parser, records, error))
        return true;
    listing->tensors.set->incomplete = true;
    return error->code == ERROR_DAMAGED && listing->tensors.tensors.size > tensors_before &&
           problems_absorb(listing->problems, source->path, error);
}

static bool fail_cut(const struct source *source, uint64_t claimed_size, struct error *error)
{
    return fail(error, ERROR_SHORT_SHARD,
                "%s holds %" PRIu64 " of %" PRIu64
                " bytes; if it is being copied, wait and open it again; or " COPY_AGAIN,
                source->path, source->size, claimed_size);
}

static bool list_with_helper(struct hdf5_listing *listing, const struct source *source,
                             uint64_t claimed_size, struct error *error)
{
    AUTO(buffer_free) struct buffer records = {0};
    if (!hdf5_run_helper(source, claimed_size, &records, error))
        return false;
    size_t size = records.size;
    const char *kept = arena_adopt(listing->tensors.arena, &records, error);
    return kept && hdf5_list_records(listing, source, (struct span){kept, size}, error);
}

bool hdf5_list_file(struct hdf5_listing *listing, const struct source *source, struct error *error)
{
    char head[PROBE_HEAD_SIZE];
    size_t head_size = MIN(source->size, sizeof head);
    if (!source_read_step(source, 0, head, head_size, error))
        return false;
    struct superblock superblock = superblock_find((struct span){head, head_size});
    if (!superblock.is_found)
        return fail(error, ERROR_DAMAGED, "%s %s; " COPY_AGAIN, source->path,
                    source->size ? "does not start as an HDF5 file does" : "is empty");
    if (superblock.claimed_size <= source->size)
        return list_with_helper(listing, source, superblock.claimed_size, error);

    /* Whatever else libhdf5 misses in a cut file follows from the cut. */
    struct problems *problems = listing->problems;
    AUTO(problems_free) struct problems consequences = {0};
    listing->problems = &consequences;
    bool is_listed = list_with_helper(listing, source, superblock.claimed_size, error);
    listing->problems = problems;
    if (!is_listed && !error_is_permanent(error))
        return false;
    fail_cut(source, superblock.claimed_size, error);
    return is_listed && problems_absorb(problems, source->path, error);
}

static int attribute_order(const void *a, const void *b)
{
    const struct hdf5_attribute *first = a;
    const struct hdf5_attribute *second = b;
    int order = span_compare(first->group, second->group);
    return order ? order : span_compare(first->name, second->name);
}

/* Only damage, or shards of different saves, can give two datasets one path. */
static bool merge_namesakes(struct tensor_list *list, struct tensor *tensors, struct error *error)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->set->count; i++) {
        if (!kept || !span_equal(tensors[kept - 1].key, tensors[i].key))
            tensors[kept++] = tensors[i];
        else if (!tensor_list_reject(list, &tensors[kept - 1], ERROR_DAMAGED,
                                     "is stored more than once; " COPY_AGAIN, error))
            return false;
    }
    list->set->count = kept;
    return true;
}

bool hdf5_listing_finish(struct hdf5_listing *listing, struct hdf5_outline *outline,
                         struct error *error)
{
    struct arena *arena = listing->tensors.arena;
    outline->group_count = BUFFER_COUNT(&listing->groups, struct span);
    outline->attribute_count = BUFFER_COUNT(&listing->attributes, struct hdf5_attribute);
    sort_items(listing->groups.data, outline->group_count, sizeof(struct span), span_order);
    sort_items(listing->attributes.data, outline->attribute_count, sizeof(struct hdf5_attribute),
               attribute_order);
    struct tensor *tensors = tensor_list_finish(&listing->tensors, error);
    return tensors && merge_namesakes(&listing->tensors, tensors, error) &&
           (outline->groups = arena_adopt(arena, &listing->groups, error)) &&
           (outline->attributes = arena_adopt(arena, &listing->attributes, error));
}

const struct hdf5_attribute *hdf5_attribute(const struct hdf5_outline *outline, struct span group,
                                            const char *name)
{
    struct hdf5_attribute wanted = {group, span_of(name)};
    return outline->attribute_count
               ? bsearch(&wanted, outline->attributes, outline->attribute_count, sizeof wanted,
                         attribute_order)
               : NULL;
}

struct span hdf5_text(const struct hdf5_outline *outline, struct span group, const char *name)
{
    const struct hdf5_attribute *attribute = hdf5_attribute(outline, group, name);
    return attribute ? attribute->text : SPAN("");
}
