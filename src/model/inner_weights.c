#include "model/inner_weights.h"

#include "base/memo.h"

/* Floats, or the bytes that they were quantized to. A single number is an operand. */
static bool is_weight(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    return tensor->elements > 1 && dtype_is_real_number(dtype) &&
           (dtype->kind == KIND_FLOAT || dtype->size == 1);
}

const struct tensor_set *inner_constants(const struct model *model, struct error *error)
{
    static const struct tensor_set none;
    const struct meta_graph *graph = model->default_graph;
    return model->tensors_include_operands && graph && graph->reader->constants
               ? graph->reader->constants(graph, error)
               : &none;
}

static void *list_weights(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor_paths *all = tensor_paths(subject, error);
    struct tensor_path *kept = all ? ARENA_NEW(arena, struct tensor_path, all->count, error) : NULL;
    struct tensor_paths *weights = kept ? ARENA_NEW(arena, struct tensor_paths, 1, error) : NULL;
    if (!weights)
        return NULL;
    weights->sorted = kept;
    for (size_t i = 0; i < all->count; i++) {
        struct tensor_path constant = all->sorted[i];
        if (!is_weight(constant.tensor))
            continue;
        const char *path = arena_printf(arena, error, "graph/constants/%s", constant.path.data);
        if (!path)
            return NULL;
        kept[weights->count++] = (struct tensor_path){span_of(path), constant.tensor};
    }
    return weights;
}

const struct tensor_paths *inner_weights(const struct model *model, struct error *error)
{
    static const struct tensor_paths none;
    const struct tensor_set *set = inner_constants(model, error);
    if (!set)
        return NULL;
    return set->count ? memo_get(model->memo, list_weights, set, error) : &none;
}
