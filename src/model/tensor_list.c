#include "model/tensor_list.h"

#include "base/escape.h"
#include "base/limits.h"
#include "model/partition.h"

bool name_budget_spend(struct name_budget *budget, struct span name, struct reader *reader)
{
    size_t depth = 1;
    for (size_t i = 0; i < name.size; i++)
        depth += name.data[i] == '/';
    if (name.size > LIMIT_NAME_BYTES)
        return reader_over_limit(reader, LIMIT_NAME_BYTES, "bytes in a name");
    if (depth > LIMIT_NAME_DEPTH)
        return reader_over_limit(reader, LIMIT_NAME_DEPTH, "components in a name");
    if (++budget->count > LIMIT_ENTRIES)
        return reader_over_limit(reader, LIMIT_ENTRIES, "entries (tensors or nodes)");
    if ((budget->bytes += name.size) > LIMIT_ALL_NAME_BYTES)
        return reader_over_limit(reader, LIMIT_ALL_NAME_BYTES, "bytes of names");
    if ((budget->components += depth) > LIMIT_ALL_NAME_COMPONENTS)
        return reader_over_limit(reader, LIMIT_ALL_NAME_COMPONENTS, "components in all its names");
    return !reader->failed;
}

void tensor_list_free(struct tensor_list *list)
{
    buffer_free(&list->tensors);
}

bool tensor_list_condemn(struct tensor_list *list, struct tensor *tensor, enum error_code code,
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
        return tensor_list_condemn(list, tensor, ERROR_DAMAGED,
                                   "has no definite shape; " COPY_AGAIN, error);
    if (!shape_elements(tensor->shape, &tensor->elements) ||
        tensor->elements * dtype->size > LIMIT_TENSOR_BYTES)
        return tensor_list_condemn(list, tensor, ERROR_LIMIT,
                                   "is past the limit of 1 PiB; see LIMITS in smfs(1)", error);
    if (tensor->dtype == DTYPE_INVALID)
        return tensor_list_condemn(list, tensor, ERROR_DAMAGED, "has no type; " COPY_AGAIN, error);
    /* Only a bundle says how large an element of an unknown type is. */
    if (dtype->kind == KIND_UNKNOWN && list->set->origin != ORIGIN_BUNDLE)
        return tensor_list_condemn(list, tensor, ERROR_UNSUPPORTED,
                                   "has a type from a later TensorFlow; update smfs", error);
    return true;
}

struct tensor *tensor_list_add(struct tensor_list *list, struct span key, uint32_t dtype,
                               struct shape shape, struct reader *reader)
{
    struct error *error = reader->error;
    struct tensor tensor = {
        .key = key, .shape = shape, .set = list->set, .dtype = dtype_base(dtype)};
    if (list->arena->total > LIMIT_INDEX_BYTES)
        reader_over_limit(reader, LIMIT_INDEX_BYTES, "bytes of index");
    if (!name_budget_spend(&list->names, key, reader) ||
        !reader_require(reader, arena_keep(list->arena, &tensor.key, error) &&
                                    describe(list, &tensor, error)))
        return NULL;
    BUFFER_PUSH(&list->tensors, tensor);
    if (!reader_require(reader, buffer_ok(&list->tensors, error)))
        return NULL;
    return BUFFER_ITEMS(&list->tensors, struct tensor) +
           BUFFER_COUNT(&list->tensors, struct tensor) - 1;
}

bool tensor_list_place(struct tensor_list *list, struct tensor *tensor, struct piece *piece,
                       const Tf__Slice *slice, struct error *error)
{
    if (tensor->fault)
        return true;
    struct extent *box = ARENA_NEW(list->arena, struct extent, (size_t)tensor->shape.rank, error);
    if (!box)
        return false;
    if (!box_from_slice(box, slice, tensor->shape))
        return tensor_list_condemn(list, tensor, ERROR_PARTITIONS,
                                   "has a partition outside its shape; " COPY_AGAIN, error);
    piece->box = box;
    piece->elements = 1;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        piece->elements *= (uint64_t)box[axis].length;
    return true;
}

bool tensor_list_finish(struct tensor_list *list, struct error *error)
{
    size_t count = BUFFER_COUNT(&list->tensors, struct tensor);
    struct tensor *tensors = arena_adopt(list->arena, &list->tensors, error);
    if (!tensors)
        return false;
    for (struct tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        for (size_t i = 0; i < tensor->piece_count; i++)
            tensor->pieces[i].tensor = tensor;
        bool is_whole = tensor->piece_count == 1 && !tensor->pieces->box;
        if (!tensor->fault && !is_whole && !partitions_check(tensor, error) &&
            !(tensor->fault = arena_fault(list->arena, error)))
            return false;
        if (tensor->fault)
            tensor->piece_count = 0;
        partitions_sort(tensor);
    }
    list->set->tensors = tensors;
    list->set->count = count;
    return true;
}

bool check_checkpoint_version(const Tf__Versions *version, const char *path, struct error *error)
{
    bool barred = version && version->min_consumer > 1;
    for (size_t i = 0; version && i < version->n_bad_consumers; i++)
        barred |= version->bad_consumers[i] == 1;
    return !barred || fail(error, ERROR_UNSUPPORTED,
                           "%s is in a later version of the checkpoint format; update smfs", path);
}
