#include "model/weights.h"

#include "model/inner_weights.h"
#include "model/names/labels.h"
#include "model/whole.h"

static bool are_all_weights(const struct tensor_paths *named, const struct tensor_label *labels)
{
    for (size_t i = 0; i < named->count; i++)
        if (labels[tensor_number(named->sorted[i].tensor)].role != ROLE_WEIGHT)
            return false;
    return true;
}

static void *list_weights(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    if (!model_require_listed(model, error))
        return NULL;
    const struct tensor_label *labels = model_labels(model, error);
    const struct tensor_paths *named = labels ? by_name_paths(model, error) : NULL;
    const struct tensor_paths *inner = named ? inner_weights(model, error) : NULL;
    if (!inner)
        return NULL;
    if (!inner->count && are_all_weights(named, labels))
        return (void *)named;
    struct tensor_paths *weights = ARENA_NEW(arena, struct tensor_paths, 1, error);
    struct tensor_path *items =
        ARENA_NEW(arena, struct tensor_path, named->count + inner->count, error);
    if (!weights || !items)
        return NULL;
    for (size_t i = 0; i < named->count; i++)
        if (labels[tensor_number(named->sorted[i].tensor)].role == ROLE_WEIGHT)
            items[weights->count++] = named->sorted[i];
    for (size_t i = 0; i < inner->count; i++)
        items[weights->count++] = inner->sorted[i];
    sort_items(items, weights->count, sizeof *items, span_order);
    weights->sorted = items;
    return weights;
}

const struct tensor_paths *model_weights(const struct model *model, struct error *error)
{
    return memo_get(model->memo, list_weights, model, error);
}
