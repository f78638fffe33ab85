#include "formats/orbax/item.h"

#include "base/escape.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "base/path.h"
#include "formats/orbax/aggregated.h"
#include "formats/orbax/chunks.h"
#include "formats/orbax/layout.h"
#include "formats/orbax/ocdbt.h"
#include "formats/orbax/shards.h"
#include "io/slice.h"
#include "model/python_json.h"
#include "tensor/plain.h"

struct loader {
    const struct item *item;
    struct model *model;
    struct frames *frames;
    struct tensor_list *tensors;
    struct key_store store; /* its arena serves the loader too */
    bool stores_zeros;
    bool uses_zarr3;
    struct buffer aggregated_keys; /* of spans, in order */
    struct buffer placeholders;
    struct buffer added_names; /* of spans: those of the arrays that have become tensors */
    uint64_t chunk_count;
    size_t arrays_with_gaps;
    struct span first_with_gaps;
    const json_t *strings; /* NULL until it is needed */
    const struct fault *strings_fault;
};

static void loader_free(struct loader *loader)
{
    key_store_free(&loader->store);
    buffer_free(&loader->aggregated_keys);
    buffer_free(&loader->placeholders);
    buffer_free(&loader->added_names);
}

bool note_incomplete(struct model *model, const char *file, const struct error *error)
{
    model->tensors.incomplete = true;
    return error->code != ERROR_LIMIT && problems_absorb(&model->problems, file, error);
}

/* Leaves `*source` NULL if the file is missing or unreadable. One that is missing is still tried,
 * so that a collection notices when it arrives. */
static bool open_list(struct model *model, const struct listing *folder, const char *name,
                      const struct source **source, struct error *error)
{
    const struct listed_name *entry = listing_find(folder, span_of(name), "");
    if (entry && listing_is_directory(folder, entry))
        return true; /* an array of that name */
    const char *path = path_join(folder->directory, name, &model->arena, error);
    if (!path)
        return false;
    *source = model_open_part(model, path, span_of(name), error);
    return *source || error->code == ERROR_MISSING_SHARD || note_incomplete(model, path, error);
}

bool item_open(struct item *item, struct model *model, const struct listing *folder,
               struct error *error)
{
    item->folder = arena_copy(&model->arena, span_of(folder->directory), error);
    item->is_database =
        listing_has(folder, MANIFEST_FILE) || listing_has(folder, FIRST_PROCESS_FOLDER);
    return item->folder &&
           open_list(model, folder, TREE_METADATA_FILE, &item->tree_metadata, error) &&
           open_list(model, folder, AGGREGATE_FILE, &item->aggregate, error) &&
           open_list(model, folder, MANIFEST_FILE, &item->manifest, error);
}

static bool add_faulty(struct loader *loader, struct span key, struct error *error)
{
    error_prefix(error, "tensor %s " BEFORE_CAUSE, show(key).text);
    const struct fault *fault = arena_fault(&loader->model->arena, error);
    return fault && tensor_list_add_unknown(loader->tensors, key, fault, error);
}

static struct span joined(struct span first, const char *second, struct arena *arena,
                          struct error *error)
{
    struct span text = {.size = first.size + strlen(second)};
    char *room = ARENA_NEW(arena, char, text.size + 1, error);
    if (room)
        stpcpy(mempcpy(room, first.data, first.size), second);
    text.data = room;
    return text;
}

static const struct stored_value *find_value(const struct key_store *store, struct span key)
{
    return span_search(key, store->values.data, BUFFER_COUNT(&store->values, struct stored_value),
                       sizeof(struct stored_value));
}

/* `prefix` starts the array's keys. */
static bool describe_array(struct loader *loader, struct span prefix, struct stored_array *array,
                           struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct key_store *store = &loader->store;
    const char *name = loader->uses_zarr3 ? ZARR3_METADATA : ZARR2_METADATA;
    struct span key = joined(prefix, name, &scratch, error);
    if (!key.data)
        return false;
    const struct stored_value *value = find_value(store, key);
    struct region region;
    if (!value)
        return key_store_fail_missing(store, key, error);
    if (!key_store_locate(store, value, &region, error))
        return false;
    const char *what = region.source->path;
    if (store->is_database)
        what = arena_printf(&scratch, error, "%s in %s", show(key).text, store->folder);
    if (!what)
        return false;
    if (region.size > LIMIT_ZARR_METADATA_BYTES)
        return fail_over_limit(error, what, LIMIT_ZARR_METADATA_BYTES, "bytes");
    const struct source *text = slice_open(region, what, &scratch, error);
    const json_t *metadata = text ? python_json_read(text, &scratch, error) : NULL;
    array->metadata = region.source;
    return metadata && zarr_describe(&array->zarr, metadata, what, &loader->model->arena, error);
}

static bool give_storage(struct loader *loader, struct tensor *tensor, struct stored_array *array,
                         struct span prefix, struct error *error)
{
    if (array->zarr.obstacle)
        return tensor_list_reject(loader->tensors, tensor, ERROR_UNSUPPORTED, array->zarr.obstacle,
                                  error);
    if (tensor->fault || !tensor->elements)
        return store_plainly(loader->tensors, tensor, array->metadata, 0, false, error);
    if (!store_array(tensor, array, &loader->store, prefix, error)) {
        tensor_blame(tensor, error);
        tensor->fault = arena_fault(&loader->model->arena, error);
        return tensor->fault;
    }
    loader->chunk_count += array->count * (chunks_per_shard(&array->zarr) - 1);
    if (array_has_gaps(array)) {
        if (!loader->arrays_with_gaps)
            loader->first_with_gaps = tensor->key;
        loader->arrays_with_gaps++;
    }
    return true;
}

static bool add_array(struct loader *loader, struct span key, struct span name, struct error *error)
{
    struct span prefix = joined(name, "/", &loader->store.arena, error);
    struct stored_array *array =
        prefix.data ? ARENA_NEW(&loader->model->arena, struct stored_array, 1, error) : NULL;
    if (!array || !keep_going(error))
        return false;
    BUFFER_PUSH(&loader->added_names, prefix);
    /* Any number of leaves may name one array. */
    loader->chunk_count += key_store_range(&loader->store, prefix).count;
    if (loader->chunk_count > LIMIT_ORBAX_CHUNKS)
        return fail_over_limit(error, loader->item->folder, LIMIT_ORBAX_CHUNKS, "chunks");
    array->frames = loader->frames;
    array->stores_zeros = loader->stores_zeros;
    if (!describe_array(loader, prefix, array, error))
        return add_faulty(loader, key, error);
    const struct zarr_array *zarr = &array->zarr;
    struct tensor *tensor = tensor_list_add(loader->tensors, key, zarr->dtype, zarr->shape, error);
    return tensor && give_storage(loader, tensor, array, prefix, error);
}

static bool read_strings_once(struct loader *loader, struct error *error)
{
    struct key_store *store = &loader->store;
    if (loader->strings_fault)
        return fail_with(error, loader->strings_fault);
    if (loader->strings)
        return true;
    const struct source *file = key_store_open(store, SPAN(STRINGS_FILE), error);
    loader->strings = file ? python_json_read(file, &store->arena, error) : NULL;
    if (!loader->strings)
        loader->strings_fault = arena_fault(&store->arena, error);
    return loader->strings;
}

/* A name is a JSON pointer there, so a slash in it leads into an object. */
static const json_t *find_string(struct loader *loader, struct span name, struct error *error)
{
    if (!read_strings_once(loader, error))
        return NULL;
    const json_t *value = loader->strings;
    struct span part;
    for (size_t at = 0; span_next_part(name, '/', &at, &part);)
        value = json_object_getn(value, part.data, part.size);
    if (json_is_string(value))
        return value;
    error_set(error, ERROR_DAMAGED, "%s is damaged: its " STRINGS_FILE " lacks %s; " COPY_AGAIN,
              loader->item->folder, show(name).text);
    return NULL;
}

static bool add_string(struct loader *loader, struct span key, struct span name,
                       struct error *error)
{
    struct kept_string {
        struct source source;
        struct region region;
    };
    struct arena *arena = &loader->model->arena;
    const json_t *value = find_string(loader, name, error);
    if (!value)
        return add_faulty(loader, key, error);
    struct span text = span_of_json(value);
    struct kept_string *string = ARENA_NEW(arena, struct kept_string, 1, error);
    if (!string || !arena_keep(arena, &text, error))
        return false;
    string->source = source_in_memory(text, loader->item->folder);
    string->region = whole_of(&string->source);
    struct tensor *tensor =
        tensor_list_add(loader->tensors, key, DTYPE_STRING, (struct shape){0}, error);
    if (tensor)
        store_as_regions(tensor, &string->region);
    return tensor;
}

/* The parts of a leaf's path, joined. False if it has no path. */
static bool print_path(struct buffer *out, const json_t *leaf, char separator)
{
    const json_t *path = json_object_get(leaf, "key_metadata");
    for (size_t i = 0; i < json_array_size(path); i++) {
        const json_t *part = json_object_get(json_array_get(path, i), "key");
        if (i)
            buffer_add_char(out, separator);
        if (json_is_integer(part))
            buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(part));
        else if (json_is_string(part))
            buffer_add_span(out, span_of_json(part));
        else
            return false;
    }
    return json_is_array(path);
}

static bool is_aggregated(const struct loader *loader, struct span key)
{
    const struct buffer *keys = &loader->aggregated_keys;
    return span_search(key, keys->data, BUFFER_COUNT(keys, struct span), sizeof key);
}

static bool fail_tree(const struct loader *loader, const char *what, struct error *error)
{
    return fail(error, ERROR_DAMAGED, "%s is damaged: %s; " COPY_AGAIN,
                loader->item->tree_metadata->path, what);
}

static bool add_leaf(struct loader *loader, const json_t *leaf, struct error *error)
{
    AUTO(buffer_free) struct buffer key_text = {0};
    AUTO(buffer_free) struct buffer name_text = {0};
    buffer_add_span(&key_text, loader->item->prefix);
    if (!print_path(&key_text, leaf, '/') || !print_path(&name_text, leaf, '.'))
        return fail_tree(loader, "a leaf has no path", error);
    buffer_add_char(&name_text, '/');
    if (!buffer_ok(&key_text, error) || !buffer_ok(&name_text, error))
        return false;
    struct span key = buffer_span(&key_text);
    struct span prefix = buffer_span(&name_text);
    struct span name = span_parent(prefix);
    const json_t *value = json_object_get(leaf, "value_metadata");
    struct span type = json_text(value, "value_type");
    bool is_plain = span_among(type, WORDS("np.ndarray", "jax.Array", "scalar", "string"));
    if (is_aggregated(loader, key) || span_is(type, "placeholder"))
        return true;
    if (json_is_true(json_object_get(value, "skip_deserialize"))) {
        if (!is_plain) /* None, or an empty container */
            return true;
        error_set(error, ERROR_MISSING_SHARD,
                  "%s has no file named " AGGREGATE_FILE " that holds it; " COPY_AGAIN,
                  loader->item->folder);
        return add_faulty(loader, key, error);
    }
    if (span_is(type, "string"))
        return add_string(loader, key, name, error);
    if (is_plain || loader->store.loss || key_store_range(&loader->store, prefix).count)
        return add_array(loader, key, name, error);
    error_set(error, ERROR_UNSUPPORTED,
              "%s holds it as a \"%s\" and not as an array; restore it with the code that saved it",
              loader->item->folder, show(type).text);
    return add_faulty(loader, key, error);
}

static bool add_leaves(struct loader *loader, json_t *metadata, struct error *error)
{
    json_t *leaves = json_object_get(metadata, "tree_metadata");
    if (!json_is_object(leaves))
        return fail_tree(loader, "it has no tree", error);
    for (void *at = json_object_iter(leaves); at; at = json_object_iter_next(leaves, at))
        if (!add_leaf(loader, json_object_iter_value(at), error))
            return false;
    return true;
}

static bool add_aggregated(struct loader *loader, struct error *error)
{
    const struct source *file = loader->item->aggregate;
    const struct buffer *added = &loader->tensors->tensors;
    size_t first = BUFFER_COUNT(added, struct tensor);
    bool is_read = model_verify_file(loader->model, file->path, error) &&
                   aggregated_read(file, loader->item->prefix, loader->tensors,
                                   &loader->placeholders, &loader->store.arena, error);
    if (!is_read && !note_incomplete(loader->model, file->path, error))
        return false;
    struct buffer *keys = &loader->aggregated_keys;
    for (size_t i = first; i < BUFFER_COUNT(added, struct tensor); i++)
        BUFFER_PUSH(keys, BUFFER_ITEMS(added, struct tensor)[i].key);
    sort_items(keys->data, BUFFER_COUNT(keys, struct span), sizeof(struct span), span_order);
    return buffer_ok(keys, error);
}

static bool add_placeholders(struct loader *loader, struct error *error)
{
    const struct placeholder *all = BUFFER_ITEMS(&loader->placeholders, struct placeholder);
    for (size_t i = 0; i < BUFFER_COUNT(&loader->placeholders, struct placeholder); i++)
        if (!add_array(loader, all[i].key, all[i].name, error))
            return false;
    return true;
}

/* Without a tree, nothing tells the dots within a name from those between names. */
static bool add_by_name(struct loader *loader, struct span name, struct error *error)
{
    AUTO(buffer_free) struct buffer key = {0};
    buffer_add_span(&key, loader->item->prefix);
    buffer_add_replacing(&key, name, '.', '/');
    return buffer_ok(&key, error) && add_array(loader, buffer_span(&key), name, error);
}

static bool add_unlisted_arrays(struct loader *loader, struct error *error)
{
    const struct buffer *values = &loader->store.values;
    struct buffer *added = &loader->added_names;
    size_t listed = BUFFER_COUNT(added, struct span);
    sort_items(added->data, listed, sizeof(struct span), span_order);
    for (size_t i = 0; i < BUFFER_COUNT(values, struct stored_value); i++) {
        struct span key = BUFFER_ITEMS(values, struct stored_value)[i].key;
        struct span name = span_parent(key);
        struct span file = span_after_last(key, '/');
        if (!name.size || !span_among(file, WORDS(ZARR2_METADATA, ZARR3_METADATA)) ||
            span_search(span_head(key, name.size + 1), added->data, listed, sizeof name))
            continue;
        loader->uses_zarr3 = span_is(file, ZARR3_METADATA);
        if (!add_by_name(loader, name, error))
            return false;
    }
    return buffer_ok(added, error);
}

/* Leaves `*metadata` NULL if there is none that can be read. */
static bool read_tree_metadata(struct loader *loader, json_t **metadata, struct error *error)
{
    const struct item *item = loader->item;
    if (item->tree_metadata) {
        *metadata = python_json_read(item->tree_metadata, &loader->store.arena, error);
        if (*metadata)
            return true;
    } else if (item->aggregate) {
        return true;
    } else {
        error_set(error, ERROR_MISSING_SHARD,
                  "%s has no " TREE_METADATA_FILE ", which lists its tensors; " COPY_AGAIN,
                  item->folder);
    }
    loader->stores_zeros = true; /* nothing says otherwise, and zeros might be wrong */
    return note_incomplete(loader->model, item->folder, error);
}

static bool fill_store(struct loader *loader, const json_t *metadata, struct error *error)
{
    const struct item *item = loader->item;
    if (item->is_database || json_is_true(json_object_get(metadata, "use_ocdbt")))
        return ocdbt_list(&loader->store, item->manifest, error);
    return key_store_list_files(&loader->store, error);
}

static bool add_listed(struct loader *loader, json_t *metadata, struct error *error)
{
    if (metadata) {
        loader->uses_zarr3 = json_is_true(json_object_get(metadata, "use_zarr3"));
        loader->stores_zeros =
            json_is_true(json_object_get(metadata, "store_array_data_equal_to_fill_value"));
        if (add_leaves(loader, metadata, error))
            return true;
        if (!note_incomplete(loader->model, loader->item->tree_metadata->path, error))
            return false;
        loader->stores_zeros = true;
    } else if (!add_placeholders(loader, error)) {
        return false;
    }
    return add_unlisted_arrays(loader, error);
}

static void warn_of_gaps(const struct loader *loader)
{
    size_t count = loader->arrays_with_gaps;
    if (count)
        problems_report(
            &loader->model->problems, SEVERITY_WARNING, PROBLEM_ABSENT_CHUNKS, loader->item->folder,
            "%s lacks chunks of %zu tensor%s, first %s. They read as zeros, as in Orbax: "
            "this save may have left out zeros, so smfs cannot tell whether they were "
            "lost; compare it with the original",
            loader->item->folder, count, plural(count), show(loader->first_with_gaps).text);
}

bool item_add_tensors(const struct item *item, struct model *model, struct frames *frames,
                      struct tensor_list *tensors, struct error *error)
{
    AUTO(loader_free)
    struct loader loader = {.item = item,
                            .model = model,
                            .frames = frames,
                            .tensors = tensors,
                            .store = {.model = model, .folder = item->folder}};
    json_t *metadata = NULL;
    if (!read_tree_metadata(&loader, &metadata, error))
        return false;
    const struct source *lists[] = {item->tree_metadata, item->aggregate, item->manifest};
    for (size_t i = 0; i < COUNT_OF(lists) && !loader.store.index; i++)
        loader.store.index = lists[i] ? lists[i]->path : NULL;
    if (!loader.store.index)
        return true;
    if (item->aggregate && !add_aggregated(&loader, error))
        return false;
    if (!fill_store(&loader, metadata, error) || !add_listed(&loader, metadata, error))
        return false;
    warn_of_gaps(&loader);
    return true;
}
