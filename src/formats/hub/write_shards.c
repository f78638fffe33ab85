#include "formats/hub/write_shards.h"

#include "base/limits.h"
#include "base/path.h"
#include "formats/safetensors/write.h"
#include "model/json.h"
#include "model/names/natural.h"
#include "tensor/packed.h"

#define USUAL_SHARD_SIZE 5000000000

static const struct tensor *values_at(const struct model_edit *edit, struct contents contents,
                                      size_t position)
{
    return edit->tensors[contents.items[position].number].values;
}

/* As many of the first as fit, and at least one. */
static struct contents take_shard(const struct model_edit *edit, struct contents *rest,
                                  uint64_t room)
{
    struct contents shard = {.items = rest->items};
    for (uint64_t size = 0; shard.count < rest->count; shard.count++) {
        size += packed_size(values_at(edit, *rest, shard.count));
        if (shard.count && size > room)
            break;
    }
    rest->items += shard.count;
    rest->count -= shard.count;
    return shard;
}

static size_t count_shards(const struct model_edit *edit, struct contents rest, uint64_t room)
{
    size_t count = 0;
    for (; rest.count; count++)
        take_shard(edit, &rest, room);
    return count;
}

static json_t *json_index(const struct sharded_weights *weights)
{
    json_t *map = json_object();
    uint64_t size = 0;
    uint64_t parameters = 0;
    for (const struct shard *shard = weights->shards; shard < weights->shards + weights->count;
         shard++) {
        size += shard->layout.data_size;
        for (size_t i = 0; i < shard->layout.count; i++) {
            const struct tensor_path *member = &shard->layout.candidates[i];
            parameters += member->tensor->elements;
            map = json_with_member(map, member->path, json_string(path_name(shard->path)));
        }
    }
    return json_pack("{s{sI sI} so}", "metadata", "total_parameters", (json_int_t)parameters,
                     "total_size", (json_int_t)size, "weight_map", map);
}

static bool plan_index(struct sharded_weights *weights, const char *stem, struct arena *arena,
                       struct error *error)
{
    AUTO(buffer_free) struct buffer out = {0};
    weights->index_path = arena_printf(arena, error, "%s.safetensors.index.json", stem);
    if (!weights->index_path || !json_print(&out, json_index(weights), error))
        return false;
    const struct span *text = arena_adopt_text(arena, &out, error);
    if (text)
        weights->index = source_in_memory(*text, weights->index_path);
    return text;
}

bool shards_plan(struct sharded_weights *weights, struct model_edit *edit, struct contents contents,
                 const struct hub_library *library, const char *folder, struct error *error)
{
    struct arena *arena = &edit->arena;
    uint64_t room = edit->shard_size ? edit->shard_size : USUAL_SHARD_SIZE;
    if (!library->reads_shards)
        room = UINT64_MAX;
    sort_items(contents.items, contents.count, sizeof *contents.items, natural_order);
    weights->count = count_shards(edit, contents, room);
    if (weights->count > LIMIT_SHARDS)
        return fail(error, ERROR_LIMIT,
                    "%s would have more than %d shards; give a larger --shard-size",
                    edit->destination, LIMIT_SHARDS);
    const char *stem = path_join(folder, library->stem, arena, error);
    weights->shards = stem ? ARENA_NEW(arena, struct shard, weights->count, error) : NULL;
    if (!weights->shards)
        return false;
    for (size_t i = 0; i < weights->count; i++) {
        struct shard *shard = &weights->shards[i];
        shard->path = weights->count == 1
                          ? arena_printf(arena, error, "%s.safetensors", stem)
                          : arena_printf(arena, error, "%s-%05zu-of-%05zu.safetensors", stem, i + 1,
                                         weights->count);
        if (!shard->path || !export_lay_out(&shard->layout, edit, take_shard(edit, &contents, room),
                                            &safetensors_export, error))
            return false;
    }
    return weights->count < 2 || plan_index(weights, stem, arena, error);
}
