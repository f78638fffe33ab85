#include "tensor/tensor_list.h"

#include "base/escape.h"
#include "base/limits.h"

bool name_budget_spend(struct name_budget *budget, struct span name, const char *path,
                       struct error *error)
{
    size_t depth = 1;
    for (size_t i = 0; i < name.size; i++)
        depth += name.data[i] == '/';
    if (name.size > LIMIT_NAME_BYTES)
        return fail_over_limit(error, path, LIMIT_NAME_BYTES, "bytes in a name");
    if (depth > LIMIT_NAME_DEPTH)
        return fail_over_limit(error, path, LIMIT_NAME_DEPTH, "components in a name");
    if (++budget->count > LIMIT_ENTRIES)
        return fail_over_limit(error, path, LIMIT_ENTRIES, "entries (tensors or nodes)");
    if ((budget->bytes += name.size) > LIMIT_ALL_NAME_BYTES)
        return fail_over_limit(error, path, LIMIT_ALL_NAME_BYTES, "bytes of names");
    if ((budget->components += depth) > LIMIT_ALL_NAME_COMPONENTS)
        return fail_over_limit(error, path, LIMIT_ALL_NAME_COMPONENTS,
                               "components in all its names");
    return true;
}

void tensor_list_free(struct tensor_list *list)
{
    buffer_free(&list->tensors);
}

bool tensor_list_reject(struct tensor_list *list, struct tensor *tensor, enum error_code code,
                        const char *what, struct error *error)
{
    if (!tensor->fault) {
        error_set(error, code, "%s: tensor %s %s", list->set->path, show(tensor->key).text, what);
        tensor->fault = arena_fault(list->arena, error);
    }
    return tensor->fault;
}

static bool describe(struct tensor_list *list, struct tensor *tensor, struct error *error)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    tensor->element_size = dtype->size;
    bool known = tensor->shape.rank != RANK_UNKNOWN;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        known &= tensor->shape.dims[axis] >= 0;
    if (!known)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED, "has no definite shape; " COPY_AGAIN,
                                  error);
    if (!shape_elements(tensor->shape, &tensor->elements) ||
        tensor->elements * dtype->size > LIMIT_TENSOR_BYTES)
        return tensor_list_reject(list, tensor, ERROR_LIMIT,
                                  "is past the limit of 1 PiB; see LIMITS in smfs(1)", error);
    if (tensor->dtype == DTYPE_INVALID)
        return tensor_list_reject(list, tensor, ERROR_DAMAGED, "has no type; " COPY_AGAIN, error);
    return true;
}

struct tensor *tensor_list_add(struct tensor_list *list, struct span key, uint32_t dtype,
                               struct shape shape, struct error *error)
{
    const char *path = list->set->path;
    struct tensor tensor = {.key = key, .shape = shape, .set = list->set, .dtype = dtype};
    if (!(list->arena->total <= LIMIT_INDEX_BYTES ||
          fail_over_limit(error, path, LIMIT_INDEX_BYTES, "bytes of index")) ||
        !name_budget_spend(&list->names, key, path, error) ||
        !arena_keep(list->arena, &tensor.key, error) || !describe(list, &tensor, error))
        return NULL;
    BUFFER_PUSH(&list->tensors, tensor);
    if (!buffer_ok(&list->tensors, error))
        return NULL;
    return BUFFER_ITEMS(&list->tensors, struct tensor) +
           BUFFER_COUNT(&list->tensors, struct tensor) - 1;
}

struct tensor *tensor_list_add_unknown(struct tensor_list *list, struct span key,
                                       const struct fault *fault, struct error *error)
{
    struct tensor *tensor = tensor_list_add(list, key, DTYPE_INVALID, SHAPE_UNKNOWN, error);
    if (tensor)
        tensor->fault = fault;
    return tensor;
}

struct tensor *tensor_list_finish(struct tensor_list *list, struct error *error)
{
    size_t count = BUFFER_COUNT(&list->tensors, struct tensor);
    if (!sort_stably(&list->tensors, sizeof(struct tensor), span_order)) {
        (void)fail_memory(error);
        return NULL;
    }
    struct tensor *tensors = arena_adopt(list->arena, &list->tensors, error);
    for (size_t i = 0; tensors && i < count; i++)
        if (!tensors[i].storage &&
            !tensor_list_reject(list, &tensors[i], ERROR_UNSUPPORTED,
                                "is stored in a way that smfs cannot read; update smfs", error))
            return NULL;
    list->set->tensors = tensors;
    list->set->count = tensors ? count : 0;
    return tensors;
}
