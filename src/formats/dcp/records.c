#include "formats/dcp/records.h"

#include "base/limits.h"

#include <search.h>

#define MOST_FIELDS 16
#define BYTES_PER_STEP 64

/* A MetadataIndex. Its field `index` is only a hint, and is often wrong. */
struct index_record {
    const struct save_entry *entry;
    struct chunk_record corner;       /* only the starts count */
    const struct place_record *place; /* or NULL */
};

void save_names_free(struct save_names *names)
{
    tdestroy(names->entries, leave_item);
    tdestroy(names->files, leave_item);
}

/* The items of a tree are structs of one size that begin with their name. */
struct named_items {
    void **tree;
    struct buffer *list;
    size_t size;
};

static void *find_or_add(struct save_names *names, struct named_items items, struct span name,
                         const char *path, struct error *error)
{
    void **found = tfind(&name, items.tree, span_order);
    if (found)
        return *found;
    if (!name_budget_spend(&names->budget, name, path, error) ||
        !arena_keep(names->arena, &name, error))
        return NULL;
    struct span *item = arena_array(names->arena, 1, items.size, error);
    if (!item)
        return NULL;
    *item = name;
    buffer_add(items.list, (const void *)&item, sizeof(void *));
    if (!items.list->failed && tsearch(item, items.tree, span_order))
        return item;
    (void)fail_memory(error);
    return NULL;
}

struct save_entry *save_entry_named(struct save_names *names, struct span name, const char *path,
                                    struct error *error)
{
    struct named_items entries = {
        .tree = &names->entries, .list = &names->save->entries, .size = sizeof(struct save_entry)};
    return find_or_add(names, entries, name, path, error);
}

static struct piece_file *file_named(struct save_names *names, struct span name, const char *path,
                                     struct error *error)
{
    struct named_items files = {
        .tree = &names->files, .list = &names->save->files, .size = sizeof(struct piece_file)};
    return find_or_add(names, files, name, path, error);
}

void dcp_records_free(struct dcp_records *records)
{
    pickles_free(&records->pickles);
    arena_free(&records->corners);
    buffer_free(&records->chunks);
    buffer_free(&records->indexes);
    buffer_free(&records->places);
}

static bool add_record(const struct dcp_records *records, struct buffer *table, const void *record,
                       size_t size, int64_t *number, struct error *error)
{
    *number = (int64_t)(table->size / size);
    if (*number == LIMIT_DCP_PIECES)
        return fail_over_limit(error, records->path, LIMIT_DCP_PIECES, "pieces");
    if (records->names->arena->total + records->corners.total > LIMIT_INDEX_BYTES)
        return fail_over_limit(error, records->path, LIMIT_INDEX_BYTES, "bytes of index");
    buffer_add(table, record, size);
    return buffer_ok(table, error);
}

/* A few bytes can fetch a long name again, and each time it has to be looked up. */
static bool spend_on_name(struct dcp_records *records, struct span name, struct error *error)
{
    return pickles_spend(&records->pickles, name.size / BYTES_PER_STEP, records->path, error);
}

/* Each of these three leaves a malformed object as it is. */

static bool take_chunk(struct dcp_records *records, const struct py_value *fields, int64_t *number,
                       struct error *error)
{
    int64_t starts[LIMIT_RANK];
    int64_t lengths[LIMIT_RANK];
    int start_count;
    int rank;
    if (!py_sizes(py_lookup(fields, "offsets"), starts, &start_count) ||
        !py_sizes(py_lookup(fields, "sizes"), lengths, &rank) || start_count != rank)
        return true;
    struct interval *box = ARENA_NEW(records->names->arena, struct interval, (size_t)rank, error);
    if (!box)
        return false;
    for (int axis = 0; axis < rank; axis++)
        box[axis] = (struct interval){.start = starts[axis], .length = lengths[axis]};
    struct chunk_record chunk = {.box = box, .rank = rank};
    return add_record(records, &records->chunks, &chunk, sizeof chunk, number, error);
}

static bool take_index(struct dcp_records *records, const struct py_value *fields, int64_t *number,
                       struct error *error)
{
    const struct py_value *name = py_lookup(fields, "fqn");
    const struct py_value *offset = py_lookup(fields, "offset");
    int64_t starts[LIMIT_RANK];
    int rank = 0;
    if (!py_is(name, PY_TEXT) || (py_is(offset, PY_LIST) && !py_sizes(offset, starts, &rank)))
        return true;
    struct interval *corner = ARENA_NEW(&records->corners, struct interval, (size_t)rank, error);
    if (!corner || !spend_on_name(records, py_text(name), error))
        return false;
    for (int axis = 0; axis < rank; axis++)
        corner[axis].start = starts[axis];
    struct index_record index = {
        .entry = save_entry_named(records->names, py_text(name), records->path, error),
        .corner = {.box = corner, .rank = rank}};
    if (!index.entry)
        return false;
    return add_record(records, &records->indexes, &index, sizeof index, number, error);
}

static enum piece_form form_after(const struct py_value *transforms)
{
    if (!py_length(transforms))
        return PIECE_ZIP;
    struct span name = span_before(py_text(py_item(transforms, 0)), '/');
    return py_length(transforms) == 1 && span_is(name, "stream.zstd") ? PIECE_ZSTD : PIECE_UNKNOWN;
}

static bool take_place(struct dcp_records *records, const struct py_value *fields, int64_t *number,
                       struct error *error)
{
    struct span name = py_text(py_lookup(fields, "relative_path"));
    struct place_record place = {.form = form_after(py_lookup(fields, "transform_descriptors"))};
    if (!name.size || !py_size(py_lookup(fields, "offset"), &place.offset) ||
        !py_size(py_lookup(fields, "length"), &place.size))
        return true;
    place.file = file_named(records->names, name, records->path, error);
    if (!place.file || !spend_on_name(records, name, error))
        return false;
    place.file->needed = MAX(place.file->needed, place.offset + place.size);
    return add_record(records, &records->places, &place, sizeof place, number, error);
}

/* The modules of these classes have moved between versions. */
static bool take_record(void *records, const struct py_value *object, int64_t *number,
                        struct error *error)
{
    const struct py_value *fields = py_state(object);
    if (!py_is(fields, PY_DICT) || fields->count / 2 > MOST_FIELDS)
        return true;
    if (span_ends_with(py_class(object), ".ChunkStorageMetadata"))
        return take_chunk(records, fields, number, error);
    if (span_ends_with(py_class(object), ".MetadataIndex"))
        return take_index(records, fields, number, error);
    if (span_ends_with(py_class(object), "._StorageInfo"))
        return take_place(records, fields, number, error);
    return true;
}

struct py_value *dcp_records_load(struct dcp_records *records, const struct source *source,
                                  struct error *error)
{
    if (source->size > LIMIT_DCP_METADATA_BYTES) {
        error_set_limit(error, source->path, LIMIT_DCP_METADATA_BYTES, "bytes");
        return NULL;
    }
    struct record_taker taker = {.take = take_record, .context = records};
    return pickle_load_records(&records->pickles, source, taker, error);
}

static void *record_of(const struct buffer *table, size_t size, const struct py_value *value)
{
    uint64_t number;
    if (!py_size(value, &number) || number >= table->size / size)
        return NULL;
    return table->data + number * size;
}

static int index_order(const void *a, const void *b)
{
    const struct index_record *first = a;
    const struct index_record *second = b;
    if (first->entry != second->entry)
        return ORDER((uintptr_t)first->entry, (uintptr_t)second->entry);
    if (first->corner.rank != second->corner.rank)
        return ORDER(first->corner.rank, second->corner.rank);
    return box_corner_order(first->corner.rank, first->corner.box, second->corner.box);
}

void dcp_records_join(struct dcp_records *records, const struct py_value *storage_data)
{
    for (size_t i = 0; i < storage_data->count; i += 2) {
        struct index_record *index =
            record_of(&records->indexes, sizeof *index, storage_data->items[i]);
        if (index)
            index->place =
                record_of(&records->places, sizeof *index->place, storage_data->items[i + 1]);
    }
    /* Megatron adds its plans, which have indexes too. */
    struct index_record *indexes = BUFFER_ITEMS(&records->indexes, struct index_record);
    size_t placed = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&records->indexes, struct index_record); i++)
        if (indexes[i].place)
            indexes[placed++] = indexes[i];
    records->indexes.size = placed * sizeof *indexes;
    sort_items(indexes, placed, sizeof *indexes, index_order);
}

const struct chunk_record *dcp_chunk_of(const struct dcp_records *records,
                                        const struct py_value *value)
{
    return record_of(&records->chunks, sizeof(struct chunk_record), value);
}

const struct place_record *dcp_place_of(const struct dcp_records *records,
                                        const struct save_entry *entry, struct chunk_record chunk)
{
    struct index_record wanted = {.entry = entry, .corner = chunk};
    size_t count = BUFFER_COUNT(&records->indexes, struct index_record);
    const struct index_record *found =
        count ? bsearch(&wanted, records->indexes.data, count, sizeof wanted, index_order) : NULL;
    return found ? found->place : NULL;
}
