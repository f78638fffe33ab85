#include "model/names/tensor_paths.h"

const struct name_rules tensor_name_rules = {
    .inside = (const char *const[]){"key", "dtype", "shape", "stats", "value.", NULL},
    .suffixes = (const char *const[]){".npy", ".txt", ".svg", NULL},
};

static struct named_item supply_key(const void *context, size_t n)
{
    const struct tensor_set *set = context;
    return (struct named_item){set->tensors[n].key, NAME_PATH, .item = (uint32_t)n};
}

static void *build_index(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor_set *set = subject;
    struct name_source source = {supply_key, set, set->count, .rules = tensor_name_rules,
                                 .noise = set->noise};
    return name_index_build(&source, arena, error);
}

const struct name_index *tensor_index(const struct tensor_set *set, struct error *error)
{
    return memo_get(set->memo, build_index, set, error);
}

struct tensor_paths *tensor_paths_from(const struct tensor_set *set, const struct name_index *index,
                                       struct arena *arena, struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    struct tensor_paths *paths = ARENA_NEW(arena, struct tensor_paths, 1, error);
    struct tensor_path *sorted = ARENA_NEW(arena, struct tensor_path, set->count, error);
    uint32_t *position = ARENA_NEW(arena, uint32_t, set->count, error);
    if (!paths || !sorted || !position)
        return NULL;
    size_t count = 0;
    for (uint32_t id = 0; id < index->count; id++) {
        if (index->entries[id].item == NO_ITEM)
            continue;
        const struct tensor *tensor = &set->tensors[index->entries[id].item];
        text.size = 0;
        name_print_path(&text, index, id);
        /* In a name-based checkpoint most paths are the key itself. */
        struct span path = buffer_span(&text);
        if (span_equal(path, tensor->key))
            path = tensor->key;
        else if (!buffer_ok(&text, error) || !arena_keep(arena, &path, error))
            return NULL;
        sorted[count++] = (struct tensor_path){path, tensor};
    }
    sort_items(sorted, count, sizeof *sorted, span_order);
    for (uint32_t i = 0; i < count; i++)
        position[tensor_number(sorted[i].tensor)] = i;
    *paths = (struct tensor_paths){sorted, count, position};
    return paths;
}

static void *build_paths(const void *set, struct arena *arena, struct error *error)
{
    const struct name_index *index = tensor_index(set, error);
    return index ? tensor_paths_from(set, index, arena, error) : NULL;
}

const struct tensor_paths *tensor_paths(const struct tensor_set *set, struct error *error)
{
    return memo_get(set->memo, build_paths, set, error);
}
