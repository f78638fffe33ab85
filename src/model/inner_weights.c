#include "model/inner_weights.h"

#include "base/memo.h"

/* Floats, or what they were quantized to. A single number is an operand. */
static bool could_be_weight(const struct tensor *tensor)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    return tensor_is_quantized(tensor) || (tensor->elements > 1 && dtype_is_real_number(dtype) &&
                                           (dtype->kind == KIND_FLOAT || dtype->size == 1));
}

static void mark_if_inner(bool *marks, const struct tensor_set *inner, const struct tensor *tensor)
{
    if (tensor && tensor->set == inner)
        marks[tensor_number(tensor)] = true;
}

/* Marks the inner constants that are the scales or zero points of a set's tensors. */
static void mark_parameters(bool *marks, const struct tensor_set *inner,
                            const struct tensor_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct quantization *quantization = set->tensors[i].quantization;
        if (quantization) {
            mark_if_inner(marks, inner, quantization->scale_tensor);
            mark_if_inner(marks, inner, quantization->factor_tensor);
            mark_if_inner(marks, inner, quantization->zero_point_tensor);
        }
    }
}

const struct tensor_set *inner_constants(const struct model *model, struct error *error)
{
    static const struct tensor_set none;
    const struct meta_graph *graph = model->default_graph;
    return model->tensors_include_operands && graph && graph->reader->constants
               ? graph->reader->constants(graph, error)
               : &none;
}

struct inner_lists {
    struct tensor_paths weights;
    struct tensor_paths parameters;
};

static void *build_lists(const void *subject, struct arena *arena, struct error *error)
{
    const struct model *model = subject;
    const struct tensor_set *inner = inner_constants(model, error);
    const struct tensor_paths *all = inner ? tensor_paths(inner, error) : NULL;
    if (!all)
        return NULL;
    struct inner_lists *lists = ARENA_NEW(arena, struct inner_lists, 1, error);
    struct tensor_path *weights = ARENA_NEW(arena, struct tensor_path, all->count, error);
    struct tensor_path *parameters = ARENA_NEW(arena, struct tensor_path, all->count, error);
    bool *is_parameter = ARENA_NEW(arena, bool, inner->count, error);
    if (!lists || !weights || !parameters || !is_parameter)
        return NULL;
    mark_parameters(is_parameter, inner, &model->tensors);
    mark_parameters(is_parameter, inner, inner);
    lists->weights.sorted = weights;
    lists->parameters.sorted = parameters;
    for (size_t i = 0; i < all->count; i++) {
        struct tensor_path constant = all->sorted[i];
        const char *path = arena_printf(arena, error, "graph/constants/%s", constant.path.data);
        if (!path)
            return NULL;
        constant.path = span_of(path);
        if (is_parameter[tensor_number(constant.tensor)])
            parameters[lists->parameters.count++] = constant;
        else if (could_be_weight(constant.tensor))
            weights[lists->weights.count++] = constant;
    }
    return lists;
}

static const struct inner_lists *lists_of(const struct model *model, struct error *error)
{
    static const struct inner_lists none;
    const struct tensor_set *set = inner_constants(model, error);
    if (!set)
        return NULL;
    return set->count ? memo_get(model->memo, build_lists, model, error) : &none;
}

const struct tensor_paths *inner_weights(const struct model *model, struct error *error)
{
    const struct inner_lists *lists = lists_of(model, error);
    return lists ? &lists->weights : NULL;
}

const struct tensor_paths *inner_parameters(const struct model *model, struct error *error)
{
    const struct inner_lists *lists = lists_of(model, error);
    return lists ? &lists->parameters : NULL;
}
