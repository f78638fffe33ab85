#include "formats/pytorch/tensors.h"

#include "base/escape.h"
#include "base/limits.h"
#include "formats/pytorch/numpy_values.h"
#include "tensor/strided.h"
#include "tensor/widen.h"

#define MOST_WRAPPERS 8
#define MOST_FLAGS 16

enum view_argument {
    VIEW_STORAGE,
    VIEW_FIRST,
    VIEW_SIZES,
    VIEW_STRIDES,
    VIEW_QUANTIZER,
    VIEW_REQUIRES_GRADIENT = VIEW_QUANTIZER, /* of a tensor that is not quantized */
    VIEW_DTYPE = 6,                          /* or else the flags, which follow it */
};

static const struct {
    const char *name;
    enum pickled_kind kind;
} builders[] = {
    {"torch._utils._rebuild_tensor_v2", PICKLED_VIEW},
    {"torch._utils._rebuild_tensor", PICKLED_VIEW},
    {"torch._utils._rebuild_tensor_v3", PICKLED_TYPED_VIEW},
    {"torch._utils._rebuild_qtensor", PICKLED_QUANTIZED},
    {"torch._utils._rebuild_meta_tensor_no_storage", PICKLED_META},
    {"torch._utils._rebuild_sparse_tensor", PICKLED_SPARSE},
    {"torch._utils._rebuild_sparse_csr_tensor", PICKLED_SPARSE},
};

/* Each has the tensor as its first argument, or before 0.4 as the first item of its state. */
static const char *const wrappers[] = {"torch._utils._rebuild_parameter",
                                       "torch._utils._rebuild_parameter_with_state",
                                       "torch._utils._rebuild_device_tensor_from_cpu_tensor",
                                       "torch._utils._rebuild_device_tensor_from_numpy",
                                       "torch._utils._rebuild_xla_tensor",
                                       "torch.autograd.variable.Variable",
                                       "torch.nn.parameter.Parameter",
                                       NULL};

static enum pickled_kind kind_built_by(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(builders); i++)
        if (span_is(name, builders[i].name))
            return builders[i].kind;
    return PICKLED_OTHER;
}

static struct py_value *unwrapped(struct py_value *value)
{
    for (int i = 0; i < MOST_WRAPPERS && span_among(py_class(value), wrappers); i++) {
        struct py_value *inner = py_item(py_state(value), 0);
        inner = py_is(inner, PY_OBJECT) ? inner : py_argument(value, 0);
        if (!inner)
            break;
        value = inner;
    }
    return value;
}

struct pickled pickled_of(struct py_value *value)
{
    value = unwrapped(value);
    struct span name = py_class(value);
    if (value->kind == PY_PERSISTENT && py_is(py_item(value->id, 0), PY_TEXT) &&
        span_is(py_text(py_item(value->id, 0)), "module"))
        return (struct pickled){PICKLED_OTHER, value};
    if (value->kind == PY_PERSISTENT)
        return (struct pickled){PICKLED_STORAGE, value};
    if (value->kind != PY_OBJECT)
        return (struct pickled){PICKLED_OTHER, value};
    if (is_numpy_array(value))
        return (struct pickled){PICKLED_NUMPY, value};
    uint32_t dtype = dtype_of_class(name, "Tensor");
    if (dtype)
        return (struct pickled){PICKLED_VIEW, value, py_state(value), dtype};
    if (!span_starts_with(name, "torch._tensor._rebuild_from_type") &&
        !span_is(name, "torch.tensor._rebuild_from_type"))
        return (struct pickled){kind_built_by(name), value, value->object->arguments};
    /* (BUILDER, CLASS, ARGUMENTS, ATTRIBUTES). A subclass may keep its tensors among the last. */
    enum pickled_kind kind = kind_built_by(py_global(py_argument(value, 0)));
    struct py_value *attributes = py_argument(value, 3);
    return (struct pickled){kind, attributes ? attributes : value, py_argument(value, 2)};
}

bool requires_gradient(struct py_value *value)
{
    struct pickled pickled = pickled_of(value);
    const struct py_value *flag = py_item(pickled.arguments, VIEW_REQUIRES_GRADIENT);
    return pickled.kind == PICKLED_VIEW && py_is(flag, PY_BOOL) && flag->integer;
}

static struct tensor *add_sized(const struct tensor_sink *sink, struct span key, uint32_t dtype,
                                const int64_t *dims, int rank)
{
    struct shape shape = SHAPE_UNKNOWN;
    if (rank != RANK_UNKNOWN && !shape_keep(&shape, dims, (size_t)rank, sink->list->set->path,
                                            sink->list->arena, sink->error))
        return NULL;
    return tensor_list_add(sink->list, key, dtype, shape, sink->error);
}

static struct tensor *rejected(const struct tensor_sink *sink, struct tensor *tensor,
                               enum error_code code, const char *what)
{
    return tensor && tensor_list_reject(sink->list, tensor, code, what, sink->error) ? tensor
                                                                                     : NULL;
}

struct torch_view {
    const struct torch_storage *storage; /* or NULL */
    uint64_t range_first;                /* within the storage */
    uint64_t range_count;
    uint64_t first; /* within the range */
    int rank;
    int64_t dims[LIMIT_RANK];
    int64_t strides[LIMIT_RANK];
};

static struct tensor *add_view(const struct tensor_sink *sink, struct span key, uint32_t dtype,
                               const struct torch_view *view)
{
    const struct torch_storage *storage = view->storage;
    struct tensor *tensor = add_sized(sink, key, dtype, view->dims, view->rank);
    if (!tensor || tensor->fault)
        return tensor;
    if (dtype == DTYPE_OBJECT || (storage && storage->dtype == DTYPE_OBJECT))
        return rejected(sink, tensor, ERROR_UNSUPPORTED,
                        "has a type that smfs lacks; convert it in PyTorch, and save it again");
    if (!storage && tensor->elements)
        return rejected(sink, tensor, ERROR_DAMAGED, "has lost its storage; " COPY_AGAIN);
    struct strided strided = {{sink->saved->source}, 0, view->strides, sink->saved->big_endian};
    if (tensor->elements && (tensor->fault = storage->fault))
        return tensor;
    if (tensor->elements) {
        strided.array = storage->region;
        strided.first = view->range_first + view->first;
    }
    return store_strided(sink->list, tensor, strided, sink->error) ? tensor : NULL;
}

/* PyTorch leaves these operations pending, in a dict after all other arguments. */
static bool has_pending_flags(const struct py_value *arguments)
{
    const struct py_value *flags = py_item(arguments, py_length(arguments) - 1);
    return py_length(arguments) > VIEW_DTYPE && py_is(flags, PY_DICT) &&
           flags->count / 2 <= MOST_FLAGS && (py_lookup(flags, "conj") || py_lookup(flags, "neg"));
}

static struct tensor *add_pickled_view(const struct tensor_sink *sink, struct span key,
                                       struct pickled pickled)
{
    const struct py_value *arguments = pickled.arguments;
    const struct py_value *reference = py_item(arguments, VIEW_STORAGE);
    struct torch_view view;
    int stride_count;
    view.storage =
        storage_referred_to(sink->saved, reference, &view.range_first, &view.range_count);
    if (!py_size(py_item(arguments, VIEW_FIRST), &view.first) ||
        !py_sizes(py_item(arguments, VIEW_SIZES), view.dims, &view.rank) ||
        !py_sizes(py_item(arguments, VIEW_STRIDES), view.strides, &stride_count) ||
        stride_count != view.rank)
        view.rank = RANK_UNKNOWN;
    uint32_t dtype = view.storage ? view.storage->dtype : pickled.dtype;
    if (pickled.kind == PICKLED_TYPED_VIEW)
        dtype = dtype_of_global(py_global(py_item(arguments, VIEW_DTYPE)));
    /* There were no scalars before 0.4: a tensor without axes was an empty one. */
    if (!view.rank && (!view.storage ? py_is(reference, PY_NONE) : !view.range_count))
        view = (struct torch_view){.rank = 1};
    if (!view.storage && !dtype && py_is(reference, PY_NONE))
        dtype = DTYPE_FLOAT32;
    if (pickled.kind == PICKLED_TYPED_VIEW && !dtype)
        dtype = DTYPE_OBJECT;
    struct tensor *tensor = add_view(sink, key, dtype, &view);
    return has_pending_flags(arguments)
               ? rejected(sink, tensor, ERROR_UNSUPPORTED,
                          "is a conjugate or negative view; save it after resolve_conj() and "
                          "resolve_neg()")
               : tensor;
}

static struct tensor *add_storage(const struct tensor_sink *sink, struct span key,
                                  const struct py_value *reference)
{
    struct torch_view view = {.rank = 1, .strides = {1}};
    view.storage =
        storage_referred_to(sink->saved, reference, &view.range_first, &view.range_count);
    view.dims[0] = (int64_t)view.range_count;
    return add_view(sink, key, view.storage ? view.storage->dtype : DTYPE_INVALID, &view);
}

static struct tensor *add_meta(const struct tensor_sink *sink, struct span key,
                               const struct py_value *arguments)
{
    int64_t dims[LIMIT_RANK];
    int rank = RANK_UNKNOWN;
    uint32_t dtype = dtype_of_global(py_global(py_item(arguments, 0)));
    py_sizes(py_item(arguments, 1), dims, &rank);
    return rejected(sink, add_sized(sink, key, dtype ? dtype : DTYPE_OBJECT, dims, rank),
                    ERROR_UNSUPPORTED,
                    "was on the meta device, so it has no values; load its weights before saving");
}

/* One number, a list of them, or a tensor. */
static bool read_numbers(const struct tensor_sink *sink, struct py_value *value, double *numbers,
                         size_t count)
{
    struct pickled pickled = value ? pickled_of(value) : (struct pickled){0};
    if (pickled.kind == PICKLED_VIEW) {
        AUTO(arena_free) struct arena scratch = {0};
        AUTO(tensor_list_free) struct tensor_list list = {sink->list->set, &scratch};
        struct tensor_sink aside = *sink;
        aside.list = &list;
        const struct tensor *tensor = add_pickled_view(&aside, SPAN("of scales"), pickled);
        if (!tensor || (tensor->fault && !fail_with(sink->error, tensor->fault)))
            return false;
        if (tensor->elements == count && dtype_is_real_number(tensor_dtype(tensor))) {
            char *stored = arena_array(&scratch, count, tensor->element_size, sink->error);
            if (!stored ||
                !tensor_read(tensor, 0, stored, count * tensor->element_size, sink->error))
                return false;
            widen_to_doubles(tensor_dtype(tensor), stored, count, numbers);
            return true;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const struct py_value *item = py_is(value, PY_LIST) ? py_item(value, i) : value;
        if (!py_is(item, PY_REAL) && !py_is(item, PY_INTEGER))
            return fail(sink->error, ERROR_DAMAGED,
                        "%s is damaged: a quantized tensor lacks its scales; " COPY_AGAIN,
                        sink->list->set->path);
        numbers[i] = item->kind == PY_REAL ? item->real : (double)item->integer;
    }
    return true;
}

/* As quantized embeddings have. */
static bool note_fractional_zero_points(const struct tensor_sink *sink, struct tensor *tensor)
{
    const char *path = sink->list->set->path;
    tensor->undecoded = UNDECODED_SCALES_UNREAD;
    problems_report(sink->notes, SEVERITY_WARNING, PROBLEM_UNKNOWN_QUANTIZATION, path,
                    "%s: tensor %s has zero points that are not integers, so only its integers can "
                    "be read; save it after dequantize()",
                    path, show(tensor->key).text);
    return problems_ok(sink->notes, sink->error);
}

/* (SCHEME, SCALE, ZERO_POINT), or (SCHEME, SCALES, ZERO_POINTS, AXIS). */
static bool read_quantizer(const struct tensor_sink *sink, struct tensor *tensor,
                           const struct py_value *quantizer)
{
    struct arena *arena = sink->list->arena;
    struct quantization *quantization = ARENA_NEW(arena, struct quantization, 1, sink->error);
    uint64_t axis;
    if (!quantization)
        return false;
    *quantization = (struct quantization){.axis = -1, .count = 1};
    if (py_size(py_item(quantizer, 3), &axis) && axis < (uint64_t)tensor->shape.rank)
        *quantization = (struct quantization){(int)axis, (size_t)tensor->shape.dims[axis]};
    size_t count = quantization->count;
    if (!pickles_spend(sink->pickles, 2 * count, sink->list->set->path, sink->error))
        return false;
    double *scales = ARENA_NEW(arena, double, count, sink->error);
    int64_t *zero_points = scales ? ARENA_NEW(arena, int64_t, count, sink->error) : NULL;
    if (!zero_points || !read_numbers(sink, py_item(quantizer, 2), scales, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!(scales[i] >= INT32_MIN && scales[i] <= INT32_MAX) || scales[i] != (int32_t)scales[i])
            return note_fractional_zero_points(sink, tensor);
        zero_points[i] = (int64_t)scales[i];
    }
    if (!read_numbers(sink, py_item(quantizer, 1), scales, count))
        return false;
    quantization->scales = scales;
    quantization->zero_points = zero_points;
    tensor->quantization = quantization;
    return true;
}

struct tensor *pickled_add(const struct tensor_sink *sink, struct span key, struct pickled pickled)
{
    if (pickled.kind == PICKLED_NUMPY)
        return numpy_array_add(sink->list, key, pickled.value, sink->saved->source, sink->pickles,
                               sink->error);
    if (pickled.kind == PICKLED_STORAGE)
        return add_storage(sink, key, pickled.value);
    if (pickled.kind == PICKLED_META)
        return add_meta(sink, key, pickled.arguments);
    struct tensor *tensor = add_pickled_view(sink, key, pickled);
    if (!tensor || tensor->fault || !tensor->elements || pickled.kind != PICKLED_QUANTIZED ||
        read_quantizer(sink, tensor, py_item(pickled.arguments, VIEW_QUANTIZER)))
        return tensor;
    return (tensor->fault = arena_fault(sink->list->arena, sink->error)) ? tensor : NULL;
}
