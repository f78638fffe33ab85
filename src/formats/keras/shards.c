#include "formats/keras/shards.h"

#include "base/limits.h"
#include "formats/hdf5/superblock.h"
#include "formats/keras/config.h"

#define INDEX_SUFFIX ".weights.json"
#define SHARD_SUFFIX ".weights.h5"

bool starts_as_shard_index(struct span head)
{
    return span_contains(span_head(head, 16), "{") && span_contains(head, "\"weight_map\"") &&
           span_contains(head, SHARD_SUFFIX "\"");
}

bool find_shard_index(const struct probe *probe, const char **index, struct error *error)
{
    struct span path = span_of(probe->source->path);
    bool is_shard = span_strip_suffix(&path, SHARD_SUFFIX) &&
                    span_without_counter(path).size + strlen("_00000") == path.size;
    *index = NULL;
    if (!is_shard)
        return true;
    const char *found = arena_printf(probe->arena, error, "%.*s" INDEX_SUFFIX,
                                     (int)span_without_counter(path).size, path.data);
    if (found && store_has(probe->store, found))
        *index = found;
    return found;
}

bool fold_weights_version(struct store *store, const char *path, struct model_version *version,
                          struct error *error)
{
    struct stat status;
    version->has_all_shards = version_fold(&version->all, store, path, &status);
    version->mtime = status.st_mtim;
    struct span stem = span_of(path);
    bool is_there = span_strip_suffix(&stem, INDEX_SUFFIX);
    AUTO(buffer_free) struct buffer shard = {0};
    for (unsigned number = 0; is_there && number <= LIMIT_SHARDS; number++) {
        shard.size = 0;
        buffer_printf(&shard, "%.*s_%05u" SHARD_SUFFIX, (int)stem.size, stem.data, number);
        is_there = version_fold(&version->all, store, buffer_text(&shard), &status);
    }
    return buffer_ok(&shard, error);
}

/* Each group of weights has the name of a shard, or a list of them. */
static void gather_names(json_t *map, struct buffer *names)
{
    for (void *member = json_object_iter(map); member;
         member = json_object_iter_next(map, member)) {
        json_t *value = json_object_iter_value(member);
        for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
            struct span name =
                span_of_json(json_is_array(value) ? json_array_get(value, i) : value);
            BUFFER_PUSH(names, name);
        }
    }
    sort_items(names->data, BUFFER_COUNT(names, struct span), sizeof(struct span), span_order);
}

static bool list_shards(struct model *model, const struct source *index,
                        struct hdf5_listing *listing, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer found = {0};
    json_t *content = python_json_read(index, &scratch, error);
    if (!content)
        return false;
    gather_names(json_object_get(content, "weight_map"), &found);
    const struct span *names = BUFFER_ITEMS(&found, struct span);
    for (size_t i = 0, shards = 0; i < BUFFER_COUNT(&found, struct span); i++) {
        if (i && span_equal(names[i - 1], names[i]))
            continue;
        if (++shards > LIMIT_SHARDS)
            return fail_over_limit(error, index->path, LIMIT_SHARDS, "shards");
        const struct source *shard = model_open_part(model, index->path, names[i], error);
        if (shard && hdf5_list_file(listing, shard, error))
            continue;
        model->tensors.incomplete = true;
        if (!problems_absorb(&model->problems, shard ? shard->path : index->path, error))
            return false;
    }
    return buffer_ok(&found, error) &&
           (found.size ||
            fail(error, ERROR_DAMAGED, "%s names no shards; " COPY_AGAIN, index->path));
}

bool load_weights(struct model *model, const struct source *source, struct hdf5_outline *outline,
                  struct error *error)
{
    char bytes[PROBE_HEAD_SIZE];
    struct span head = {bytes, MIN(source->size, sizeof bytes)};
    model->tensors.path = source->path;
    AUTO(hdf5_listing_free)
    struct hdf5_listing listing = {{&model->tensors, &model->arena}, &model->problems};
    if (!source_read_step(source, 0, bytes, head.size, error))
        return false;
    bool is_index = !superblock_find(head).is_found && starts_as_shard_index(head);
    return (is_index ? list_shards(model, source, &listing, error)
                     : hdf5_list_file(&listing, source, error)) &&
           hdf5_listing_finish(&listing, outline, error);
}
