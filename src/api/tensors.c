/* The public API: a model's tensors, their bytes and what those stand for. */
#include "api/boundary.h"
#include "model/names/labels.h"
#include "tensor/quantization.h"

static const struct tensor_paths *paths_of(struct smfs_model *model, struct error *error)
{
    const struct tensor_set *set = model_tensors(model_of(model), error);
    return set ? tensor_paths(set, error) : NULL;
}

int smfs_each_tensor(struct smfs_model *model, int (*visit)(const struct smfs_tensor *, void *),
                     void *context, struct smfs_error *error)
{
    struct error cause;
    const struct tensor_paths *paths = paths_of(model, &cause);
    const struct tensor_label *labels =
        paths ? model_labels_for_display(model_of(model), &cause) : NULL;
    if (!labels)
        return publish(&cause, error);
    AUTO(arena_free) struct arena scratch = {0};
    for (size_t i = 0; i < paths->count; i++, arena_reset(&scratch)) {
        const struct tensor *tensor = paths->sorted[i].tensor;
        const struct tensor_label *label = &labels[tensor_number(tensor)];
        struct dtype_name dtype = dtype_name(tensor->dtype);
        const char *name = text_of(label->name, &scratch, &cause);
        if (!name)
            return publish(&cause, error);
        struct smfs_tensor row = {paths->sorted[i].path.data,
                                  name,
                                  role_name(label->role),
                                  dtype.text,
                                  tensor->shape.rank,
                                  tensor->shape.dims,
                                  tensor->elements};
        if (visit(&row, context))
            break;
    }
    return 0;
}

/* NULL if there is none at that path, or if it is known that it cannot be read. */
static const struct tensor *tensor_at(struct smfs_model *model, const char *path,
                                      struct error *error)
{
    const struct tensor_paths *paths = paths_of(model, error);
    if (!paths)
        return NULL;
    const struct tensor_path *found =
        span_search(span_of(path), paths->sorted, paths->count, sizeof *found);
    if (!found) {
        error_set(error, ERROR_NOT_FOUND, "%s has no tensor %s; see smfs_each_tensor",
                  model_of(model)->location.path, path);
        return NULL;
    }
    if (found->tensor->fault) {
        (void)fail_with(error, found->tensor->fault);
        return NULL;
    }
    return found->tensor;
}

int64_t smfs_tensor_size(struct smfs_model *model, const char *path, struct smfs_error *error)
{
    struct error cause;
    uint64_t size;
    const struct tensor *tensor = tensor_at(model, path, &cause);
    if (!tensor || !tensor_size(tensor_as_stored(tensor), &size, &cause))
        return publish(&cause, error);
    return (int64_t)size;
}

int64_t smfs_read_tensor(struct smfs_model *model, const char *path, void *buffer, size_t size,
                         uint64_t offset, struct smfs_error *error)
{
    struct error cause;
    uint64_t total;
    const struct tensor *tensor = tensor_at(model, path, &cause);
    if (!tensor || !tensor_size(tensor_as_stored(tensor), &total, &cause))
        return publish(&cause, error);
    size = clamp_to(total, offset, size);
    if (!tensor_read(tensor_as_stored(tensor), offset, buffer, size, &cause))
        return publish(&cause, error);
    return (int64_t)size;
}

static enum smfs_quantization_kind kind_of(const struct tensor *tensor)
{
    if (tensor->quantization)
        return SMFS_SCALED;
    if (tensor_has_blocks(tensor))
        return SMFS_BLOCK_TYPE;
    /* TensorFlow's qint8 and its like are codes, whose range only the graph knows. */
    if (tensor->undecoded || dtype_is_for_quantizing(tensor->dtype))
        return SMFS_UNDECODED;
    return SMFS_NOT_QUANTIZED;
}

/* Fails a call that this kind of tensor does not allow. */
static int refuse(struct smfs_model *model, const char *path, const char *reason,
                  struct smfs_error *error)
{
    struct error cause;
    error_set(&cause, ERROR_UNSUPPORTED, "tensor %s of %s %s", path, model_of(model)->location.path,
              reason);
    return publish(&cause, error);
}

int64_t smfs_read_numbers(struct smfs_model *model, const char *path, double *numbers, size_t count,
                          uint64_t first, struct smfs_error *error)
{
    struct error cause;
    const struct tensor *tensor = tensor_at(model, path, &cause);
    if (!tensor)
        return publish(&cause, error);
    const struct dtype *dtype = tensor_dtype(tensor);
    if (!dtype_is_real_number(dtype) && dtype->kind != KIND_BOOL)
        return refuse(model, path, "holds no real numbers; smfs_read_tensor gives its bytes",
                      error);
    if (kind_of(tensor) == SMFS_UNDECODED)
        return refuse(
            model, path,
            "is quantized in a way that smfs cannot undo; smfs_read_tensor gives its codes", error);
    count = clamp_to(tensor->elements, first, count);
    if (count && !reals_read(tensor, first, count, numbers, &cause))
        return publish(&cause, error);
    return (int64_t)count;
}

/* How many neighbours along an axis share a scale. It is never 0, since callers divide by it. */
static int64_t tile_length(const struct tensor *tensor, int axis)
{
    const struct quantization *quantization = tensor->quantization;
    if (!quantization->block)
        return axis == quantization->axis ? 1 : MAX(tensor->shape.dims[axis], 1);
    if (axis == quantization->axis)
        return (int64_t)quantization->block;
    return axis == quantization->axis - 1 ? MAX((int64_t)quantization->block_rows, 1) : 1;
}

static void *describe_quantization(const void *subject, struct arena *arena, struct error *error)
{
    const struct tensor *tensor = subject;
    struct smfs_quantization *described = ARENA_NEW(arena, struct smfs_quantization, 1, error);
    if (!described)
        return NULL;
    described->kind = kind_of(tensor);
    described->block_elements = tensor_dtype(tensor)->block.elements;
    described->block_bytes = tensor_dtype(tensor)->block.bytes;
    if (described->kind != SMFS_SCALED)
        return described;

    int64_t *tile = ARENA_NEW(arena, int64_t, (size_t)MAX(tensor->shape.rank, 1), error);
    if (!tile)
        return NULL;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        tile[axis] = tile_length(tensor, axis);
    described->tile = tile;
    described->tiles = tensor->quantization->count;
    described->offset = tensor->quantization->offset;
    described->is_rounded = tensor->quantization->stands_for_integers;
    return described;
}

const struct smfs_quantization *smfs_tensor_quantization(struct smfs_model *model, const char *path,
                                                         struct smfs_error *error)
{
    struct error cause;
    const struct tensor *tensor = tensor_at(model, path, &cause);
    const struct smfs_quantization *described =
        tensor ? memo_get(model_of(model)->memo, describe_quantization, tensor, &cause) : NULL;
    if (!described)
        publish(&cause, error);
    return described;
}

int64_t smfs_read_scales(struct smfs_model *model, const char *path, double *scales,
                         double *zero_points, size_t count, uint64_t first,
                         struct smfs_error *error)
{
    struct error cause;
    const struct tensor *tensor = tensor_at(model, path, &cause);
    if (!tensor)
        return publish(&cause, error);
    const struct quantization *quantization = tensor->quantization;
    if (!quantization)
        return refuse(model, path, "has no scales to list; see smfs_tensor_quantization", error);
    count = clamp_to(quantization->count, first, count);
    if (!count)
        return 0;
    if (scales && !quantization_scales(quantization, first, count, scales, &cause))
        return publish(&cause, error);
    if (zero_points && !quantization_zero_points(quantization, first, count, zero_points, &cause))
        return publish(&cause, error);
    return (int64_t)count;
}
