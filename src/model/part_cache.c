#include "model/part_cache.h"

#include <search.h>

struct part {
    struct span name;
    const struct source *source;
    const struct fault *fault;
};

void part_cache_free(struct part_cache *cache)
{
    tdestroy(cache->tree, leave_item);
}

static struct part *open_part(struct part_cache *cache, struct span name, struct error *error)
{
    struct arena *arena = &cache->model->arena;
    struct part *part = ARENA_NEW(arena, struct part, 1, error);
    if (!part || !arena_keep(arena, &name, error))
        return NULL;
    part->name = name;
    part->source = model_open_part(cache->model, cache->index, name, error);
    if (!part->source && !(part->fault = arena_fault(arena, error)))
        return NULL;
    /* The advice is given once for the file, and not for each of its tensors. */
    if (part->fault && part->fault->code == ERROR_LFS_POINTER)
        problems_absorb(&cache->model->problems, cache->index, error);
    return tsearch(part, &cache->tree, span_order) || fail_memory(error) ? part : NULL;
}

bool part_cache_open(struct part_cache *cache, struct span name, const struct source **source,
                     const struct fault **fault, struct error *error)
{
    struct part **known = tfind(&name, &cache->tree, span_order);
    const struct part *part = known ? *known : open_part(cache, name, error);
    if (!part)
        return false;
    *source = part->source;
    *fault = part->fault;
    return true;
}

bool reject_for_part(struct tensor_list *list, struct tensor *tensor, const struct fault *fault,
                     struct error *error)
{
    AUTO(buffer_free) struct buffer what = {0};
    buffer_printf(&what, "cannot be read: %s", fault->message);
    return buffer_ok(&what, error) &&
           tensor_list_reject(list, tensor, fault->code, buffer_text(&what), error);
}
