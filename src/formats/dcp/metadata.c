#include "formats/dcp/metadata.h"

#include "base/limits.h"
#include "formats/pytorch/imports.h"
#include "formats/pytorch/storages.h"

#define MOST_FIELDS 64
#define BYTES_PER_STEP 64

static const struct fault unplaced = {
    .code = ERROR_DAMAGED,
    .message = "has a piece that the metadata places in no file; " COPY_AGAIN};
static const struct fault outside = {.code = ERROR_PARTITIONS,
                                     .message = "has a piece outside its shape; " COPY_AGAIN};
static const struct fault crowded = {
    .code = ERROR_DAMAGED,
    .message = "has a piece that its file, in safetensors form, cannot hold; save it again in the "
               "default form"};
static const struct fault unlike = {
    .code = ERROR_UNSUPPORTED,
    .message = "differs between ranks in its type or shape; save it under a name for each rank"};

/* What the metadata of any version of PyTorch is made of. */
static bool is_own_import(struct span name)
{
    static const char *const modules[] = {"torch.distributed.checkpoint.metadata.",
                                          "torch.distributed.checkpoint.filesystem.",
                                          "torch.distributed._shard.checkpoint.metadata.",
                                          "torch.distributed._shard.checkpoint.filesystem.",
                                          "torch.distributed._shard.sharded_tensor.metadata.",
                                          "pathlib.",
                                          "pathlib._local.",
                                          NULL};
    static const char *const classes[] = {"BytesStorageMetadata",
                                          "ChunkStorageMetadata",
                                          "MEM_FORMAT_ENCODING",
                                          "Metadata",
                                          "MetadataIndex",
                                          "PosixPath",
                                          "StorageMeta",
                                          "TensorProperties",
                                          "TensorStorageMetadata",
                                          "WindowsPath",
                                          "_MEM_FORMAT_ENCODING",
                                          "_StorageInfo",
                                          NULL};
    struct span class = span_after_last(name, '.');
    return span_among(span_head(name, name.size - class.size), modules) &&
           span_among(class, classes);
}

static bool note_imports(struct dcp_records *records, struct error *error)
{
    struct buffer *imports = &records->pickles.imports;
    struct span *names = BUFFER_ITEMS(imports, struct span);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(imports, struct span); i++)
        if (!is_own_import(names[i]))
            names[kept++] = names[i];
    imports->size = kept * sizeof *names;
    return imports_report(&records->pickles, PICKLER_ANY, records->path,
                          &records->names->save->notes, error);
}

/* A field of a dataclass, or NULL. */
static struct py_value *field_of(const struct py_value *object, const char *name)
{
    const struct py_value *fields = py_state(object);
    return py_is(fields, PY_DICT) && fields->count / 2 <= MOST_FIELDS ? py_lookup(fields, name)
                                                                      : NULL;
}

static bool spend(struct dcp_records *records, uint64_t steps, struct error *error)
{
    if (records->names->arena->total > LIMIT_INDEX_BYTES)
        return fail_over_limit(error, records->path, LIMIT_INDEX_BYTES, "bytes of index");
    return pickles_spend(&records->pickles, steps, records->path, error);
}

static struct save_entry *entry_of(struct dcp_records *records, const struct py_value *name,
                                   struct error *error)
{
    if (!py_is(name, PY_TEXT) || !name->string.data) {
        error_set(error, ERROR_DAMAGED, "%s is damaged: an entry has no name; " COPY_AGAIN,
                  records->path);
        return NULL;
    }
    if (!spend(records, 1 + name->string.size / BYTES_PER_STEP, error))
        return NULL;
    return save_entry_named(records->names, py_text(name), records->path, error);
}

/* Nothing records the form, but a zip is larger than the elements in it. */
static bool is_in_safetensors_form(const struct save_piece *piece)
{
    const struct save_entry *entry = piece->entry;
    return entry->is_tensor && piece->form == PIECE_ZIP &&
           piece->size == box_elements(entry->shape, piece->box) * dtype_of(entry->dtype)->size;
}

/* Each such piece is placed where the header starts. That has room for one piece of each tensor,
 * and PyTorch drops any others. */
static void join_safetensors(struct save_entry *entry, struct save_piece *piece)
{
    struct piece_file *file = piece->file;
    if (!file->last_in_safetensors)
        file->safetensors_start = piece->offset;
    if (file->last_in_safetensors == entry || file->safetensors_start != piece->offset)
        entry->flaw = &crowded;
    file->last_in_safetensors = entry;
    piece->form = PIECE_SAFETENSORS;
    piece->lacks_checksum = true;
}

static bool add_piece(struct dcp_records *records, struct save_entry *entry,
                      struct chunk_record chunk, struct error *error)
{
    const struct place_record *place = dcp_place_of(records, entry, chunk);
    if (!place) {
        entry->flaw = &unplaced;
        return true;
    }
    if (++records->names->save->piece_count > LIMIT_DCP_PIECES)
        return fail_over_limit(error, records->path, LIMIT_DCP_PIECES, "pieces");
    struct save_piece piece = {.box = chunk.box,
                               .entry = entry,
                               .file = place->file,
                               .offset = place->offset,
                               .size = place->size,
                               .form = place->form};
    piece.file->claimed += MIN(piece.size, UINT64_MAX - piece.file->claimed);
    if (is_in_safetensors_form(&piece))
        join_safetensors(entry, &piece);
    BUFFER_PUSH(&entry->pieces, piece);
    return buffer_ok(&entry->pieces, error);
}

static bool is_empty(const struct chunk_record *chunk)
{
    for (int axis = 0; axis < chunk->rank; axis++)
        if (!chunk->box[axis].length)
            return true;
    return false;
}

static bool lies_within(const struct chunk_record *chunk, struct shape shape)
{
    if (chunk->rank != shape.rank)
        return false;
    for (int axis = 0; axis < shape.rank; axis++)
        if (!range_fits((uint64_t)chunk->box[axis].start, (uint64_t)chunk->box[axis].length,
                        (uint64_t)shape.dims[axis]))
            return false;
    return true;
}

static bool add_chunks(struct dcp_records *records, struct save_entry *entry,
                       const struct py_value *chunks, struct error *error)
{
    for (size_t i = 0; i < py_length(chunks) && !entry->flaw; i++) {
        const struct chunk_record *chunk = dcp_chunk_of(records, chunks->items[i]);
        if (!spend(records, 1 + (chunk ? (uint64_t)chunk->rank : 0), error))
            return false;
        if (chunk && is_empty(chunk))
            continue;
        if (!chunk || !lies_within(chunk, entry->shape))
            entry->flaw = &outside;
        else if (!add_piece(records, entry, *chunk, error))
            return false;
    }
    return true;
}

/* DTYPE_OBJECT for a type that smfs lacks. */
static uint32_t dtype_in(const struct py_value *properties)
{
    struct span name = py_global(py_item(py_state(properties), 0));
    uint32_t dtype = dtype_of_global(name);
    return !dtype && name.size ? DTYPE_OBJECT : dtype;
}

/* Until planner_data gives it a longer one, an entry's path is its name. */
static bool name_as_path(struct save_entry *entry, struct arena *arena, struct error *error)
{
    struct path_step *step = ARENA_NEW(arena, struct path_step, 1, error);
    if (!step)
        return false;
    *step = (struct path_step){.name = entry->name, .index = -1};
    entry->key = entry->name;
    entry->path = step;
    entry->depth = 1;
    return true;
}

static bool read_entry(struct dcp_records *records, struct save_entry *entry,
                       const struct py_value *description, struct error *error)
{
    struct arena *arena = records->names->arena;
    bool is_tensor = !span_ends_with(py_class(description), ".BytesStorageMetadata");
    uint32_t dtype = dtype_in(field_of(description, "properties"));
    int64_t dims[LIMIT_RANK];
    struct shape shape = {.dims = dims, .rank = RANK_UNKNOWN};
    if (is_tensor)
        py_sizes(field_of(description, "size"), dims, &shape.rank);
    if (!entry->path) {
        entry->is_tensor = is_tensor;
        entry->dtype = dtype;
        entry->shape = SHAPE_UNKNOWN;
        if (shape.rank != RANK_UNKNOWN &&
            !shape_keep(&entry->shape, dims, (size_t)shape.rank, records->path, arena, error))
            return false;
        if (!name_as_path(entry, arena, error))
            return false;
    }
    if (is_tensor != entry->is_tensor || dtype != entry->dtype ||
        !shape_equal(shape, entry->shape)) {
        entry->flaw = &unlike;
        return true;
    }
    if (!is_tensor)
        return add_piece(records, entry, (struct chunk_record){0}, error);
    return add_chunks(records, entry, field_of(description, "chunks"), error);
}

static bool is_path(const struct py_value *path)
{
    if (!py_is(py_item(path, 0), PY_TEXT) || path->count > LIMIT_NAME_DEPTH)
        return false;
    for (size_t i = 0; i < path->count; i++) {
        uint64_t index;
        if (!py_is(path->items[i], PY_TEXT) && !py_size(path->items[i], &index))
            return false;
    }
    return true;
}

static bool read_path(struct dcp_records *records, struct save_entry *entry,
                      const struct py_value *path, struct error *error)
{
    AUTO(buffer_free) struct buffer key = {0};
    struct arena *arena = records->names->arena;
    struct path_step *steps = ARENA_NEW(arena, struct path_step, path->count, error);
    if (!steps)
        return false;
    for (size_t i = 0; i < path->count; i++) {
        const struct py_value *item = path->items[i];
        steps[i].name = py_text(item);
        steps[i].index = item->kind == PY_INTEGER ? item->integer : -1;
        if (!arena_keep(arena, &steps[i].name, error))
            return false;
        buffer_add_text(&key, i ? "/" : "");
        py_print_key(&key, item, i);
    }
    entry->key = buffer_span(&key);
    entry->path = steps;
    entry->depth = path->count;
    return buffer_ok(&key, error) && arena_keep(arena, &entry->key, error);
}

/* A planner of the user's own may keep anything there, or nothing. */
static bool read_paths(struct dcp_records *records, const struct py_value *paths,
                       struct error *error)
{
    for (size_t i = 0; py_is(paths, PY_DICT) && i < paths->count; i += 2) {
        const struct py_value *path = paths->items[i + 1];
        if (!py_text(paths->items[i]).size || !is_path(path))
            continue;
        struct save_entry *entry = entry_of(records, paths->items[i], error);
        if (!entry)
            return false;
        if (entry->depth == 1 && !read_path(records, entry, path, error))
            return false;
    }
    return true;
}

bool metadata_read(struct save_names *names, const struct source *source, struct error *error)
{
    AUTO(dcp_records_free) struct dcp_records records = {.names = names, .path = source->path};
    const struct py_value *root = dcp_records_load(&records, source, error);
    if (!root || !note_imports(&records, error))
        return false;
    const struct py_value *entries = field_of(root, "state_dict_metadata");
    const struct py_value *places = field_of(root, "storage_data");
    if (!py_is(entries, PY_DICT) || !py_is(places, PY_DICT))
        return fail(error, ERROR_DAMAGED,
                    "%s is damaged, or is not from the FileSystemWriter of PyTorch 1.13 or later: "
                    "it lacks its list of %s; " COPY_AGAIN,
                    source->path, py_is(entries, PY_DICT) ? "files" : "entries");
    dcp_records_join(&records, places);
    for (size_t i = 0; i < entries->count; i += 2) {
        struct save_entry *entry = entry_of(&records, entries->items[i], error);
        if (!entry || !read_entry(&records, entry, entries->items[i + 1], error))
            return false;
    }
    return read_paths(&records, field_of(root, "planner_data"), error);
}

static int path_order(const void *a, const void *b)
{
    const struct save_entry *first = *(const struct save_entry *const *)a;
    const struct save_entry *second = *(const struct save_entry *const *)b;
    for (size_t i = 0; i < MIN(first->depth, second->depth); i++) {
        int order = path_step_order(first->path[i], second->path[i]);
        if (order)
            return order;
    }
    if (first->depth != second->depth)
        return ORDER(first->depth, second->depth);
    return span_compare(first->name, second->name);
}

static int corner_order(const void *a, const void *b)
{
    const struct save_piece *first = a;
    const struct save_piece *second = b;
    return box_corner_order(first->entry->shape.rank, first->box, second->box);
}

static bool is_same_box(const struct save_piece *a, const struct save_piece *b)
{
    int rank = a->entry->shape.rank;
    return rank <= 0 || memcmp(a->box, b->box, (size_t)rank * sizeof *a->box) == 0;
}

/* Ranks that do not talk to one another each save all that is replicated. The lowest one counts. */
static bool set_copies_aside(struct save *save, struct save_entry *entry, struct error *error)
{
    if (!sort_stably(&entry->pieces, sizeof(struct save_piece), corner_order))
        return fail_memory(error);
    struct save_piece *pieces = entry_pieces(entry);
    size_t kept = 0;
    for (size_t i = 0; i < entry_piece_count(entry); i++) {
        if (kept && is_same_box(&pieces[kept - 1], &pieces[i])) {
            struct piece_copy copy = {.copy = pieces[i], .original = pieces[kept - 1]};
            BUFFER_PUSH(&save->copies, copy);
        } else {
            pieces[kept++] = pieces[i];
        }
    }
    entry->pieces.size = kept * sizeof *pieces;
    return buffer_ok(&save->copies, error);
}

bool metadata_finish(struct save *save, struct error *error)
{
    struct save_entry **entries = BUFFER_ITEMS(&save->entries, struct save_entry *);
    size_t kept = 0;
    for (size_t i = 0; i < save_entry_count(save); i++)
        if (entries[i]->path)
            entries[kept++] = entries[i];
    save->entries.size = kept * sizeof(struct save_entry *);
    sort_items((void *)entries, kept, sizeof(struct save_entry *), path_order);
    for (size_t i = 0; save->rank_count && i < kept; i++)
        if (!set_copies_aside(save, entries[i], error))
            return false;
    return true;
}
