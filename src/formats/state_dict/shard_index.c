#include "formats/state_dict/shard_index.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/state_dict/json_cursor.h"
#include "model/python_json.h"
#include "tensor/tensor_list.h"

void shard_index_free(struct shard_index *index)
{
    arena_free(&index->arena);
    buffer_free(&index->keys);
    buffer_free(&index->shards);
}

static bool read_weight_map(struct shard_index *index, struct json_cursor *cursor,
                            struct name_budget *budget)
{
    const char *path = cursor->region.source->path;
    struct error *error = cursor->error;
    struct mapped_key mapped = {0};
    json_cursor_enter(cursor);
    while (json_cursor_next(cursor, &mapped.key) && json_cursor_value(cursor)) {
        struct span shard = span_of_json(cursor->value);
        if (!shard.size)
            return fail(error, ERROR_DAMAGED,
                        "%s is damaged: it names no shard for %s; " COPY_AGAIN, path,
                        show(mapped.key).text);
        if (!name_budget_spend(budget, mapped.key, path, error) ||
            !arena_keep(&index->arena, &mapped.key, error))
            return false;
        if (!span_equal(shard, mapped.shard)) {
            mapped.shard = shard;
            if (!arena_keep(&index->arena, &mapped.shard, error))
                return false;
            BUFFER_PUSH(&index->shards, mapped.shard);
        }
        BUFFER_PUSH(&index->keys, mapped);
    }
    return !cursor->failed;
}

static bool read_members(struct shard_index *index, struct region text, json_t *metadata,
                         struct error *error)
{
    const char *path = text.source->path;
    if (text.size > LIMIT_HEADER_BYTES)
        return fail_over_limit(error, path, LIMIT_HEADER_BYTES, "bytes");
    AUTO(json_cursor_free) struct json_cursor cursor = json_cursor_on(text, error);
    if (!refuse_utf16(buffer_span(&cursor.text), path, error))
        return false;
    struct name_budget budget = {0};
    json_cursor_enter(&cursor);
    for (struct span key; json_cursor_next(&cursor, &key);) {
        if (span_is(key, "metadata"))
            json_cursor_merge(&cursor, metadata);
        else if (!span_is(key, "weight_map"))
            json_cursor_value(&cursor);
        else if (!read_weight_map(index, &cursor, &budget))
            return false;
    }
    return json_cursor_finish(&cursor) &&
           (budget.count || fail(error, ERROR_DAMAGED,
                                 "%s has no weight_map that names a shard; " COPY_AGAIN, path));
}

static void number_shards(struct shard_index *index)
{
    struct span *shards = BUFFER_ITEMS(&index->shards, struct span);
    size_t distinct = 0;
    sort_items(shards, shard_count(index), sizeof *shards, span_order);
    for (size_t i = 0; i < shard_count(index); i++)
        if (!distinct || !span_equal(shards[i], shards[distinct - 1]))
            shards[distinct++] = shards[i];
    index->shards.size = distinct * sizeof *shards;

    struct mapped_key *keys = BUFFER_ITEMS(&index->keys, struct mapped_key);
    size_t count = BUFFER_COUNT(&index->keys, struct mapped_key);
    for (size_t i = 0; i < count; i++)
        keys[i].shard_number = span_lower_bound(keys[i].shard, shards, distinct, sizeof *shards);
    sort_items(keys, count, sizeof *keys, span_order);
}

bool shard_index_read(struct shard_index *index, struct region text, json_t *metadata,
                      struct error *error)
{
    bool is_whole = read_members(index, text, metadata, error);
    number_shards(index);
    if (buffer_ok(&index->keys, error) && buffer_ok(&index->shards, error) &&
        (shard_count(index) <= LIMIT_SHARDS ||
         fail_over_limit(error, text.source->path, LIMIT_SHARDS, "shards")))
        return is_whole;
    index->keys.size = index->shards.size = 0;
    return false;
}

struct mapped_key *shard_index_find(const struct shard_index *index, struct span key)
{
    return span_search(key, index->keys.data, BUFFER_COUNT(&index->keys, struct mapped_key),
                       sizeof(struct mapped_key));
}
