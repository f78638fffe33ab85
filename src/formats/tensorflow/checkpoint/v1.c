#include "formats/tensorflow/checkpoint/v1.h"

#include "base/escape.h"
#include "base/limits.h"
#include "checkpoint.pb-c.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/checkpoint/table.h"
#include "formats/tensorflow/checkpoint/version.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/piece_storage.h"
#include "formats/tensorflow/sniff.h"
#include "formats/tensorflow/types.h"

/* Stands for one block of one table, as the subject of a memo. */
struct v1_block {
    const struct table *table;
    size_t number;
};

struct v1_slice {
    struct span key;
    const struct v1_block *block; /* NULL if no block could hold the key */
};

/* Each shard's part of a tensor is first listed as a tensor of its own. */
struct loader {
    struct tensor_list list;
    struct model *model;
    struct shard *shard;
    const struct table *table;
    const struct v1_block *blocks;
    struct arena scratch;
    struct buffer key;
    bool has_contents;
};

static void loader_free(struct loader *loader)
{
    tensor_list_free(&loader->list);
    arena_free(&loader->scratch);
    buffer_free(&loader->key);
}

static bool add_piece(struct loader *loader, struct tensor *tensor, struct piece *piece,
                      const Tf__Slice *slice, struct error *error)
{
    struct arena *arena = loader->list.arena;
    struct v1_slice *v1 = ARENA_NEW(arena, struct v1_slice, 1, error);
    if (!v1 || !pieces_place(&loader->list, tensor, piece, slice, error))
        return false;
    loader->key.size = 0;
    slice_key(&loader->key, tensor->key, slice);
    v1->key = buffer_span(&loader->key);
    size_t block = table_block_for(loader->table, v1->key);
    v1->block = block < loader->table->block_count ? &loader->blocks[block] : NULL;
    piece->shard = loader->shard;
    piece->v1 = v1;
    return buffer_ok(&loader->key, error) && arena_keep(arena, &v1->key, error);
}

static bool add_tensor(struct loader *loader, struct wire message)
{
    struct tensor_list *list = &loader->list;
    struct reader *reader = message.reader;
    struct error *error = reader->error;
    arena_reset(&loader->scratch);
    const Tf__SavedSliceMeta *meta =
        message_unpack_flat(message, &tf__saved_slice_meta__descriptor, &loader->scratch);
    struct shape shape = {0};
    if (!meta || (meta->shape && !shape_from_message(&shape, meta->shape, reader->source->path,
                                                     list->arena, error)))
        return false;
    if (meta->n_slice > LIMIT_SLICES)
        return reader_over_limit(reader, LIMIT_SLICES, "partitions of one tensor");
    if ((list->names.bytes += meta->n_slice * meta->name.len) > LIMIT_ALL_NAME_BYTES)
        return reader_over_limit(reader, LIMIT_ALL_NAME_BYTES, "bytes of names");
    struct tensor *tensor =
        pieces_add_tensor(list, span_of_bytes(meta->name), dtype_from_tf((uint32_t)meta->type),
                          shape, meta->n_slice, reader);
    if (!tensor || !reject_unknown_dtype(list, tensor, error))
        return false;
    for (size_t i = 0; i < meta->n_slice && !tensor->fault; i++)
        if (!add_piece(loader, tensor, &pieces_of(tensor)[i], meta->slice[i], error))
            return false;
    return true;
}

static bool read_contents(void *context, struct span key, struct wire value)
{
    struct loader *loader = context;
    struct reader *reader = value.reader;
    if (key.size)
        return false;
    loader->has_contents = true;
    struct wire contents = wire_find(value, V1_CONTENTS);
    const Tf__Versions *version = message_unpack_flat(wire_find(contents, V1_CONTENTS_VERSIONS),
                                                      &tf__versions__descriptor, &loader->scratch);
    reader_require(
        reader, version && check_checkpoint_version(version, reader->source->path, reader->error));
    for (struct wire tensor; wire_next_body(&contents, V1_CONTENTS_TENSOR, &tensor);)
        reader_require(reader, add_tensor(loader, tensor));
    return false;
}

static const struct source *open_file(struct model *model, const char *path, struct error *error)
{
    const struct source *source = model_open_file(model, path, error);
    struct content content;
    if (!source && error->code == ERROR_NOT_FOUND)
        error_set(error, ERROR_MISSING_SHARD,
                  "%s is missing, and with it the tensors that it holds; copy it from where the "
                  "other shards came from",
                  path);
    if (!source || !sniff(source, &content, error))
        return NULL;
    bool is_table = content.kind == CONTENT_V1_CHECKPOINT || content.kind == CONTENT_BUNDLE_INDEX;
    return is_table || refuse_content(source, &content, "a checkpoint", error) ? source : NULL;
}

static bool load_shard(struct loader *loader, const char *path, struct error *error)
{
    struct arena *arena = loader->list.arena;
    AUTO(arena_free) struct arena first_block = {0};
    bool verify = loader->list.set->verification != VERIFY_NEVER;
    struct table *table = ARENA_NEW(arena, struct table, 1, error);
    if (!table || !(loader->shard->source = open_file(loader->model, path, error)) ||
        !table_open(table, loader->shard->source, verify, arena, error))
        return false;
    struct v1_block *blocks = ARENA_NEW(arena, struct v1_block, table->block_count, error);
    if (!blocks)
        return false;
    for (size_t i = 0; i < table->block_count; i++)
        blocks[i] = (struct v1_block){table, i};
    loader->table = table;
    loader->blocks = blocks;
    loader->has_contents = false;
    return table_visit_block(table, 0, read_contents, loader, &first_block, error) &&
           (loader->has_contents ||
            fail(error, ERROR_DAMAGED, "%s has no list of its tensors; " COPY_AGAIN, path));
}

/* Makes one tensor of `count` parts with the same key, in place of the first. */
static bool join_parts(struct tensor_list *list, struct tensor *parts, size_t count,
                       struct error *error)
{
    size_t piece_count = 0;
    for (const struct tensor *part = parts; part < parts + count; part++) {
        piece_count += part->partitions;
        if (!parts->fault)
            parts->fault = part->fault;
        if (part->dtype != parts->dtype || !shape_equal(part->shape, parts->shape))
            return tensor_list_reject(list, parts, ERROR_PARTITIONS,
                                      "has another type or shape in each shard; check that the "
                                      "shards come from one save",
                                      error);
    }
    if (piece_count > LIMIT_SLICES)
        return tensor_list_reject(list, parts, ERROR_LIMIT,
                                  "has partitions past the limit; see LIMITS in smfs(1)", error);
    struct piece *pieces = ARENA_NEW(list->arena, struct piece, piece_count, error);
    if (!pieces)
        return false;
    for (size_t i = 0, done = 0; i < count; done += parts[i++].partitions)
        memcpy(pieces + done, pieces_of(&parts[i]), parts[i].partitions * sizeof *pieces);
    parts->stored = pieces;
    parts->partitions = (uint32_t)piece_count;
    return true;
}

static bool join_shards(struct tensor_list *list, struct error *error)
{
    struct tensor *tensors = BUFFER_ITEMS(&list->tensors, struct tensor);
    size_t count = BUFFER_COUNT(&list->tensors, struct tensor);
    size_t kept = 0;
    sort_items(tensors, count, sizeof *tensors, span_order);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && span_equal(tensors[past].key, tensors[first].key))
            past++;
        if (past - first > 1 && !join_parts(list, &tensors[first], past - first, error))
            return false;
        tensors[kept++] = tensors[first];
    }
    list->tensors.size = kept * sizeof *tensors;
    return pieces_finish(list, error);
}

struct block_entry {
    struct span key;
    struct region value;
};

struct block_entries {
    struct arena *arena;
    struct buffer list;
    const struct block_entry *entries;
    size_t count;
};

static bool note_entry(void *context, struct span key, struct wire value)
{
    struct block_entries *block = context;
    struct block_entry entry = {key, wire_region(value)};
    if (block->arena->total + block->list.size > LIMIT_ALL_NAME_BYTES)
        return reader_over_limit(value.reader, LIMIT_ALL_NAME_BYTES, "bytes of names");
    if (!reader_require(value.reader, arena_keep(block->arena, &entry.key, value.reader->error)))
        return false;
    BUFFER_PUSH(&block->list, entry);
    return true;
}

static void *list_block(const void *subject, struct arena *arena, struct error *error)
{
    const struct v1_block *block = subject;
    struct block_entries *listed = ARENA_NEW(arena, struct block_entries, 1, error);
    if (!listed)
        return NULL;
    listed->arena = arena;
    if (table_visit_block(block->table, block->number, note_entry, listed, arena, error)) {
        listed->count = BUFFER_COUNT(&listed->list, struct block_entry);
        listed->entries = arena_adopt(arena, &listed->list, error);
    }
    buffer_free(&listed->list);
    return listed->entries ? listed : NULL;
}

static bool find_values(const struct piece *piece, struct elements *elements, struct arena *arena,
                        struct error *error)
{
    const struct tensor *tensor = piece->tensor;
    const struct block_entry *entry = NULL;
    if (piece->v1->block) {
        const struct block_entries *block =
            memo_get(tensor->set->memo, list_block, piece->v1->block, error);
        if (!block)
            return false;
        entry = span_search(piece->v1->key, block->entries, block->count, sizeof *entry);
    }
    *elements = (struct elements){.region = whole_of(piece->shard->source)};
    if (entry) {
        AUTO(reader_free) struct reader reader = reader_on(entry->value.source, error);
        struct wire proto =
            wire_find(wire_find(wire_on(&reader, entry->value), V1_SLICE), V1_SLICE_TENSOR);
        if (reader.failed || !elements_in_proto(elements, wire_region(proto), tensor_dtype(tensor),
                                                piece->elements, arena, error))
            return false;
    }
    return elements->count == piece->elements ||
           fail(error, ERROR_DAMAGED, "%s lacks values of tensor %s; " COPY_AGAIN,
                piece->shard->source->path, show(tensor->key).text);
}

static uint64_t cost_of_piece(const struct piece *piece)
{
    return piece->elements * MAX(piece->tensor->element_size, 1);
}

static const struct piece_kind v1_piece_kind = {proto_piece_open,           proto_piece_read,
                                                proto_piece_verify,         cost_of_piece,
                                                .find_values = find_values, .has_checksum = true};

bool v1_load(struct model *model, const struct checkpoint_files *files, struct error *error)
{
    struct arena *arena = &model->arena;
    AUTO(loader_free) struct loader loader = {.list = {&model->tensors, arena}, .model = model};
    unsigned count = MAX(files->shard_count, 1);
    struct shard *shards = ARENA_NEW(arena, struct shard, count, error);
    if (!shards)
        return false;
    size_t loaded = 0;
    for (unsigned i = 0; i < count; i++) {
        size_t listed = loader.list.tensors.size;
        const char *path = checkpoint_shard_path(files, i, files->shard_count, arena, error);
        loader.shard = &shards[i];
        loader.shard->kind = &v1_piece_kind;
        if (path && load_shard(&loader, path, error)) {
            loaded++;
            continue;
        }
        bool none_left = !loaded && i + 1 == count;
        if (none_left || error->code == ERROR_LIMIT ||
            !problems_absorb(&model->problems, path, error))
            return false;
        loader.list.tensors.size = listed;
        model->tensors.incomplete = true;
    }
    return join_shards(&loader.list, error);
}
