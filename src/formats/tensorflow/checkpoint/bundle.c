#include "formats/tensorflow/checkpoint/bundle.h"

#include "base/crc32c.h"
#include "base/limits.h"
#include "checkpoint.pb-c.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/checkpoint/bundle_data.h"
#include "formats/tensorflow/checkpoint/table.h"
#include "formats/tensorflow/checkpoint/version.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/piece_storage.h"
#include "formats/tensorflow/types.h"
#include "io/lfs.h"

#include <inttypes.h>

#define BIG_ENDIAN_BUNDLE 1
#define MOST_VARIANTS_STEPPED_OVER 1000000

/* Where an entry's data lies. */
struct stored {
    struct span key;
    uint64_t offset;
    uint64_t size;
    uint32_t shard;
    uint32_t masked_crc;
    uint32_t dtype;
};

struct loader {
    struct tensor_list list;
    struct model *model;
    struct shard *shards;
    size_t shard_count;
    bool big_endian;
    struct buffer slices; /* of struct stored; their keys sort before those of tensors */
    struct arena slice_keys;
    struct arena scratch;
    struct buffer key;
};

static void loader_free(struct loader *loader)
{
    tensor_list_free(&loader->list);
    buffer_free(&loader->slices);
    arena_free(&loader->slice_keys);
    arena_free(&loader->scratch);
    buffer_free(&loader->key);
}

static bool read_header(struct loader *loader, struct wire value)
{
    struct tensor_set *set = loader->list.set;
    struct reader *reader = value.reader;
    const Tf__BundleHeader *header =
        message_unpack_flat(value, &tf__bundle_header__descriptor, &loader->scratch);
    if (!header || !reader_require(
                       reader, check_checkpoint_version(header->version, set->path, reader->error)))
        return false;
    if (header->num_shards < 0 || header->endianness < 0 || header->endianness > BIG_ENDIAN_BUNDLE)
        return reader_damaged(reader, value.at, "the header makes no sense");
    if (header->num_shards > LIMIT_SHARDS)
        return reader_over_limit(reader, LIMIT_SHARDS, "shards");
    loader->big_endian = header->endianness == BIG_ENDIAN_BUNDLE;
    loader->shard_count = (size_t)header->num_shards;
    loader->shards =
        ARENA_NEW(loader->list.arena, struct shard, loader->shard_count, reader->error);
    return reader_require(reader, loader->shards);
}

struct entry {
    struct stored stored;
    struct wire message;
    struct wire shape;
    size_t slice_count;
};

static bool read_entry(struct entry *entry, struct span key, struct wire message)
{
    *entry = (struct entry){{key}, message, {message.reader}};
    for (struct field field; wire_next(&message, &field);) {
        switch (field.tag) {
        case VARINT_TAG(BUNDLE_DTYPE):
            entry->stored.dtype = dtype_from_tf(field.value);
            break;
        case BYTES_TAG(BUNDLE_SHAPE):
            entry->shape = field.body;
            break;
        case VARINT_TAG(BUNDLE_SHARD):
            entry->stored.shard = (uint32_t)field.value;
            break;
        case VARINT_TAG(BUNDLE_OFFSET):
            entry->stored.offset = field.value;
            break;
        case VARINT_TAG(BUNDLE_SIZE):
            entry->stored.size = field.value;
            break;
        case WIRE_TAG(BUNDLE_CRC32C, WIRE_FIXED32):
            entry->stored.masked_crc = (uint32_t)field.value;
            break;
        default:
            entry->slice_count += field.tag == BYTES_TAG(BUNDLE_SLICE);
        }
    }
    return !message.reader->failed;
}

/* An unknown type can still be served as bytes, if the size shows how wide an element is. */
static void guess_element_size(const struct loader *loader, struct tensor *tensor,
                               const struct piece *piece, uint64_t size)
{
    uint64_t guess = piece->elements ? size / piece->elements : 1;
    if (!tensor->element_size && guess <= LARGEST_ELEMENT && powerof2(guess) && !loader->big_endian)
        tensor->element_size = (uint32_t)guess;
}

static const char *find_flaw(const struct loader *loader, const struct tensor *tensor,
                             const struct piece *piece, const struct stored *stored)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    if (stored->dtype != tensor->dtype)
        return "has partitions of different types; " COPY_AGAIN;
    if (stored->shard >= loader->shard_count)
        return "lies in a shard that the index does not count; " COPY_AGAIN;
    if (!range_fits(stored->offset, stored->size, INT64_MAX))
        return "has an impossible offset or size; " COPY_AGAIN;
    if (dtype->kind == KIND_UNKNOWN && !tensor->element_size)
        return "has a type from a later TensorFlow; update smfs";
    if (dtype->kind == KIND_OPAQUE && loader->big_endian)
        return "is a variant from a big-endian machine; save it again on a little-endian one";
    if (tensor->element_size ? stored->size != piece->elements * tensor->element_size
                             : stored->size < piece->elements)
        return "has a size that does not fit its shape; " COPY_AGAIN;
    return NULL;
}

static bool attach(struct loader *loader, struct tensor *tensor, struct piece *piece,
                   const struct stored *stored, struct error *error)
{
    if (tensor->fault)
        return true;
    if (tensor_dtype(tensor)->kind == KIND_UNKNOWN)
        guess_element_size(loader, tensor, piece, stored->size);
    const char *flaw = find_flaw(loader, tensor, piece, stored);
    if (flaw)
        return tensor_list_reject(&loader->list, tensor, ERROR_DAMAGED, flaw, error);
    struct shard *shard = &loader->shards[stored->shard];
    shard->kind = &bundle_piece_kind;
    shard->big_endian = loader->big_endian;
    shard->is_used = true;
    shard->needed = MAX(shard->needed, stored->offset + stored->size);
    piece->shard = shard;
    piece->offset = stored->offset;
    piece->size = stored->size;
    piece->crc = crc32c_unmask(stored->masked_crc);
    return true;
}

static bool attach_slice(struct loader *loader, struct tensor *tensor, struct piece *piece,
                         const Tf__Slice *slice, struct error *error)
{
    if (!pieces_place(&loader->list, tensor, piece, slice, error))
        return false;
    if (tensor->fault)
        return true;
    loader->key.size = 0;
    slice_key(&loader->key, tensor->key, slice);
    if (!buffer_ok(&loader->key, error))
        return false;
    const struct stored *stored =
        span_search(buffer_span(&loader->key), loader->slices.data,
                    BUFFER_COUNT(&loader->slices, struct stored), sizeof *stored);
    if (!stored)
        return tensor_list_reject(
            &loader->list, tensor, ERROR_PARTITIONS,
            "has a gap: one of its partitions is not in the index; " COPY_AGAIN, error);
    return attach(loader, tensor, piece, stored, error);
}

static bool add_tensor(struct loader *loader, struct entry *entry, struct reader *reader)
{
    struct tensor_list *list = &loader->list;
    struct error *error = reader->error;
    struct shape shape;
    if (entry->slice_count > LIMIT_SLICES)
        return reader_over_limit(reader, LIMIT_SLICES, "partitions of one tensor");
    if (!shape_from_wire(&shape, entry->shape, list->arena))
        return false;
    struct tensor *tensor = pieces_add_tensor(list, entry->stored.key, entry->stored.dtype, shape,
                                              MAX(entry->slice_count, 1), reader);
    if (!tensor)
        return false;
    struct piece *piece = pieces_of(tensor);
    if (!entry->slice_count) {
        piece->elements = tensor->elements;
        return attach(loader, tensor, piece, &entry->stored, error);
    }
    for (struct wire body; piece < pieces_of(tensor) + tensor->partitions &&
                           wire_next_body(&entry->message, BUNDLE_SLICE, &body);
         piece++) {
        arena_reset(&loader->scratch);
        const Tf__Slice *slice =
            message_unpack_flat(body, &tf__slice__descriptor, &loader->scratch);
        if (!slice || !attach_slice(loader, tensor, piece, slice, error))
            return false;
    }
    return true;
}

static bool add_slice(struct loader *loader, struct stored stored, struct reader *reader)
{
    if ((loader->list.names.bytes += stored.key.size) > LIMIT_ALL_NAME_BYTES)
        return reader_over_limit(reader, LIMIT_ALL_NAME_BYTES, "bytes of names");
    if (++loader->list.names.count > LIMIT_ENTRIES)
        return reader_over_limit(reader, LIMIT_ENTRIES, "entries");
    if (!arena_keep(&loader->slice_keys, &stored.key, reader->error))
        return false;
    BUFFER_PUSH(&loader->slices, stored);
    return buffer_ok(&loader->slices, reader->error);
}

static bool visit_entry(void *context, struct span key, struct wire value)
{
    struct loader *loader = context;
    struct reader *reader = value.reader;
    if (!loader->shards)
        return key.size ? reader_damaged(reader, 0, "the header is missing")
                        : read_header(loader, value);

    /* The table orders keys within a block; this holds the blocks to the same order. */
    size_t count = BUFFER_COUNT(&loader->list.tensors, struct tensor);
    struct span last =
        count ? BUFFER_ITEMS(&loader->list.tensors, struct tensor)[count - 1].key : SPAN("");
    if (span_compare(last, key) >= 0)
        return reader_damaged(reader, value.at, "keys are out of order");

    struct entry entry;
    return read_entry(&entry, key, value) &&
           reader_require(reader, key.data[0] ? add_tensor(loader, &entry, reader)
                                              : add_slice(loader, entry.stored, reader));
}

static bool read_index(struct loader *loader, const struct source *index, struct error *error)
{
    AUTO(arena_free) struct arena block_list = {0};
    struct table table;
    if (!table_open(&table, index, loader->list.set->verification != VERIFY_NEVER, &block_list,
                    error))
        return false;
    for (size_t i = 0; i < table.block_count; i++) {
        AUTO(arena_free) struct arena block = {0};
        if (!table_visit_block(&table, i, visit_entry, loader, &block, error))
            return false;
    }
    if (!loader->shards)
        return fail(error, ERROR_DAMAGED, "%s is a table with nothing in it; " COPY_AGAIN,
                    index->path);
    return pieces_finish(&loader->list, error);
}

static bool open_shard(struct shard *shard, const char *path, struct model *model,
                       struct error *error)
{
    shard->source = store_open(model->location.store, path, &model->arena, error);
    model_add_file(model, shard->source);
    if (!shard->source && error->code == ERROR_NOT_FOUND)
        return fail(
            error, ERROR_MISSING_SHARD,
            "%s is missing (0 of %" PRIu64
            " bytes); wait if it is being copied, or copy it from where the index came from",
            path, shard->needed);
    if (!shard->source)
        return false;
    /* A pointer can be longer than the few bytes of a tiny model. */
    return shard->source->size == shard->needed || refuse_lfs_pointer(shard->source, error);
}

static bool open_shards(struct loader *loader, const struct checkpoint_files *files,
                        struct problems *problems, struct error *error)
{
    struct arena *arena = loader->list.arena;
    unsigned count = (unsigned)loader->shard_count;
    for (unsigned i = 0; i < count; i++) {
        struct shard *shard = &loader->shards[i];
        if (!shard->is_used)
            continue;
        arena_reset(&loader->scratch);
        const char *path = checkpoint_shard_path(files, i, count, &loader->scratch, error);
        if (!path)
            return false;
        if (!open_shard(shard, path, loader->model, error) &&
            !(problems_absorb(problems, path, error) && (shard->fault = arena_fault(arena, error))))
            return false;
    }
    return true;
}

static bool report_short_shards(struct loader *loader, struct problems *problems,
                                struct error *error)
{
    const struct tensor_set *set = loader->list.set;
    size_t *cut_off = ARENA_NEW(&loader->scratch, size_t, loader->shard_count, error);
    if (!cut_off)
        return false;
    uint64_t variants_left = MOST_VARIANTS_STEPPED_OVER;
    for (const struct tensor *tensor = set->tensors; tensor < set->tensors + set->count; tensor++)
        for (size_t i = 0; i < tensor->partitions; i++)
            if (!pieces_of(tensor)[i].shard->fault &&
                !bundle_piece_is_present(&pieces_of(tensor)[i], &variants_left))
                cut_off[pieces_of(tensor)[i].shard - loader->shards]++;
    for (size_t i = 0; i < loader->shard_count; i++) {
        const struct source *source = loader->shards[i].source;
        if (cut_off[i])
            problems_report(
                problems, SEVERITY_ERROR, problem_of_error(ERROR_SHORT_SHARD), source->path,
                "%s is short: it holds %" PRIu64 " of %" PRIu64
                " bytes, which cuts off %zu tensor%s; wait if it is being copied, or " COPY_AGAIN,
                source->path, source->size, loader->shards[i].needed, cut_off[i],
                plural(cut_off[i]));
    }
    return true;
}

bool bundle_load(struct model *model, const struct source *index,
                 const struct checkpoint_files *files, struct error *error)
{
    AUTO(loader_free)
    struct loader loader = {.list = {&model->tensors, &model->arena}, .model = model};
    return read_index(&loader, index, error) &&
           open_shards(&loader, files, &model->problems, error) &&
           report_short_shards(&loader, &model->problems, error);
}
