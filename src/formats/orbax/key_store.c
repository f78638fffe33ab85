#include "formats/orbax/key_store.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "io/lfs.h"

#include <inttypes.h>
#include <search.h>

#define SHORTEST_POINTER 126
#define LONGEST_POINTER 140

void key_store_free(struct key_store *store)
{
    tdestroy(store->files, leave_item);
    buffer_free(&store->values);
    arena_free(&store->arena);
}

struct data_file *key_store_file(struct key_store *store, struct span name, struct error *error)
{
    struct data_file *const *known = tfind(&name, &store->files, span_order);
    if (known)
        return *known;
    struct data_file *file = ARENA_NEW(&store->arena, struct data_file, 1, error);
    if (!file || !arena_keep(&store->arena, &name, error))
        return NULL;
    file->name = name;
    return tsearch(file, &store->files, span_order) || fail_memory(error) ? file : NULL;
}

bool key_store_add(struct key_store *store, struct stored_value value, struct error *error)
{
    if (BUFFER_COUNT(&store->values, struct stored_value) == LIMIT_ORBAX_CHUNKS)
        return fail_over_limit(error, store->folder, LIMIT_ORBAX_CHUNKS, "chunks");
    BUFFER_PUSH(&store->values, value);
    return buffer_ok(&store->values, error);
}

bool key_store_note_loss(struct key_store *store, struct error *error)
{
    if (error->code == ERROR_LIMIT || !error_is_permanent(error))
        return false;
    if (store->loss)
        return true;
    store->loss = arena_fault(&store->model->arena, error);
    if (store->loss)
        problems_add_fault(&store->model->problems, store->folder, store->loss);
    return store->loss;
}

static bool add_file(struct key_store *store, const char *name, struct error *error)
{
    struct data_file *file = key_store_file(store, span_of(name), error);
    if (!file)
        return false;
    struct stored_value value = {.key = file->name, .file = file, .size = WHOLE_FILE};
    return key_store_add(store, value, error);
}

/* Links can make a circle of folders, so the names that are passed count against a limit too. */
static bool add_folder(struct key_store *store, const char *name, int depth, size_t *seen,
                       struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct listing listing;
    const char *path = depth ? path_join(store->folder, name, &scratch, error) : store->folder;
    if (!path || !keep_going(error))
        return false;
    if (!store_list(store->model->location.store, path, &listing, &scratch, error))
        return key_store_note_loss(store, error);
    *seen += listing.count;
    if (*seen > LIMIT_ORBAX_FILES)
        return fail_over_limit(error, store->folder, LIMIT_ORBAX_FILES, "files");
    if (depth > LIMIT_ORBAX_DEPTH)
        return fail_over_limit(error, store->folder, LIMIT_ORBAX_DEPTH, "levels of folders");
    for (size_t i = 0; i < listing.count; i++) {
        const struct listed_name *entry = &listing.names[i];
        const char *below = path_join(name, entry->name.data, &scratch, error);
        if (!below)
            return false;
        bool is_added = listing_is_directory(&listing, entry)
                            ? add_folder(store, below, depth + 1, seen, error)
                            : add_file(store, below, error);
        if (!is_added)
            return false;
    }
    return true;
}

bool key_store_list_files(struct key_store *store, struct error *error)
{
    size_t seen = 0;
    if (!add_folder(store, ".", 0, &seen, error))
        return false;
    sort_items(store->values.data, BUFFER_COUNT(&store->values, struct stored_value),
               sizeof(struct stored_value), span_order);
    return true;
}

struct value_range key_store_range(const struct key_store *store, struct span prefix)
{
    const struct stored_value *values = BUFFER_ITEMS(&store->values, struct stored_value);
    size_t count = BUFFER_COUNT(&store->values, struct stored_value);
    if (!count)
        return (struct value_range){0};
    size_t first = span_lower_bound(prefix, values, count, sizeof *values);
    size_t end = first;
    while (end < count && span_has_prefix(values[end].key, prefix))
        end++;
    return (struct value_range){.first = values + first, .count = end - first};
}

/* Only a file of the size of a Git LFS pointer is looked into. */
static const struct source *open_unread(struct key_store *store, struct span name,
                                        struct error *error)
{
    const struct source *source = model_hold_part(store->model, store->index, name, error);
    if (!source)
        return NULL;
    bool may_be_pointer = source->size >= SHORTEST_POINTER && source->size <= LONGEST_POINTER;
    return !may_be_pointer || refuse_lfs_pointer(source, error) ? source : NULL;
}

static bool open_once(struct key_store *store, struct data_file *file, struct error *error)
{
    struct model *model = store->model;
    if (file->fault)
        return fail_with(error, file->fault);
    if (!file->source)
        file->source = open_unread(store, file->name, error);
    if (file->source)
        return true;
    /* These are faults of the whole model, and not only of the tensors in that file. */
    bool is_general = error->code == ERROR_PRIVATE || error->code == ERROR_LFS_POINTER;
    if (is_general && error->code != store->last_general) {
        store->last_general = error->code;
        problems_absorb(&model->problems, store->folder, error);
    }
    file->fault = arena_fault(&store->arena, error);
    return false;
}

const struct source *key_store_open(struct key_store *store, struct span name, struct error *error)
{
    struct data_file *file = key_store_file(store, name, error);
    return file && open_once(store, file, error) ? file->source : NULL;
}

bool key_store_locate(struct key_store *store, const struct stored_value *value,
                      struct region *region, struct error *error)
{
    if (!open_once(store, value->file, error))
        return false;
    const struct source *source = value->file->source;
    *region = (struct region){.source = source,
                              .offset = value->offset,
                              .size = value->size == WHOLE_FILE ? source->size : value->size};
    if (range_fits(region->offset, region->size, source->size))
        return true;
    return fail(error, ERROR_SHORT_SHARD,
                "%s holds %" PRIu64 " of %" PRIu64 " bytes that %s needs; if it is being copied, "
                "wait and open it again; or " COPY_AGAIN,
                source->path, source->size, MAX(region->offset + region->size, region->offset),
                show(value->key).text);
}

bool key_store_fail_missing(struct key_store *store, struct span key, struct error *error)
{
    if (store->loss)
        return fail_with(error, store->loss);
    /* Trying the file lets a collection notice when it arrives. */
    if (!store->is_database && !key_store_open(store, key, error))
        return false;
    return fail(error, ERROR_MISSING_SHARD, "%s lacks %s; " COPY_AGAIN, store->folder,
                show(key).text);
}
