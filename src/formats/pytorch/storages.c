#include "formats/pytorch/storages.h"

#include "base/limits.h"

enum reference_item {
    REFERENCE_KIND,
    REFERENCE_CLASS,
    REFERENCE_KEY,
    REFERENCE_DEVICE,
    REFERENCE_COUNT,
    REFERENCE_RANGE,
};

static const struct {
    const char *name;
    uint32_t dtype;
} classes[] = {
    {"Float", DTYPE_FLOAT32},
    {"Half", DTYPE_FLOAT16},
    {"BFloat16", DTYPE_BFLOAT16},
    {"Double", DTYPE_FLOAT64},
    {"Long", DTYPE_INT64},
    {"Int", DTYPE_INT32},
    {"Short", DTYPE_INT16},
    {"Char", DTYPE_INT8},
    {"Byte", DTYPE_UINT8},
    {"Bool", DTYPE_BOOL},
    {"ComplexFloat", DTYPE_COMPLEX64},
    {"ComplexDouble", DTYPE_COMPLEX128},
    {"QInt8", DTYPE_QINT8},
    {"QUInt8", DTYPE_QUINT8},
    {"QInt32", DTYPE_QINT32},
    {"Untyped", DTYPE_UINT8},
    {"storage.Untyped", DTYPE_UINT8},
    {"storage._Untyped", DTYPE_UINT8},
    /* Only TorchScript has these. */
    {"Float8_e4m3fn", DTYPE_FLOAT8_E4M3FN},
    {"Float8_e5m2", DTYPE_FLOAT8_E5M2},
};

uint32_t dtype_of_class(struct span name, const char *word)
{
    if (!span_starts_with(name, "torch.") || !span_strip_suffix(&name, word))
        return DTYPE_INVALID;
    name =
        span_from(name, strlen(span_starts_with(name, "torch.cuda.") ? "torch.cuda." : "torch."));
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (span_is(name, classes[i].name))
            return classes[i].dtype;
    return DTYPE_INVALID;
}

uint32_t dtype_of_global(struct span name)
{
    uint32_t dtype = span_starts_with(name, "torch.") ? dtype_named(name.data + strlen("torch."))
                                                      : DTYPE_INVALID;
    return dtype_of(dtype)->size ? dtype : DTYPE_INVALID;
}

uint64_t storage_size(const struct torch_storage *storage)
{
    uint64_t size;
    bool is_known = storage->dtype != DTYPE_OBJECT &&
                    multiply_fits(storage->count, dtype_of(storage->dtype)->size, &size) &&
                    size <= LIMIT_TENSOR_BYTES;
    return is_known ? size : UINT64_MAX;
}

static bool describe_storage(const struct py_value *reference, struct torch_storage *storage)
{
    const struct py_value *id = py_is(reference, PY_PERSISTENT) ? reference->id : NULL;
    uint32_t dtype = dtype_of_class(py_global(py_item(id, REFERENCE_CLASS)), "Storage");
    *storage =
        (struct torch_storage){py_text(py_item(id, REFERENCE_KEY)), dtype ? dtype : DTYPE_OBJECT};
    return span_is(py_text(py_item(id, REFERENCE_KIND)), "storage") &&
           py_size(py_item(id, REFERENCE_COUNT), &storage->count);
}

bool storages_list(struct saved_value *saved, struct pickles *pickles, struct error *error)
{
    AUTO(buffer_free) struct buffer listed = {0};
    struct torch_storage storage;
    for (size_t i = 0; i < BUFFER_COUNT(&pickles->references, struct py_value *); i++)
        if (describe_storage(BUFFER_ITEMS(&pickles->references, struct py_value *)[i], &storage))
            BUFFER_PUSH(&listed, storage);
    pickles->references.size = 0;
    size_t count = BUFFER_COUNT(&listed, struct torch_storage);
    if (!sort_stably(&listed, sizeof storage, span_order))
        return fail_memory(error);
    if (!(saved->storages = arena_adopt(&pickles->arena, &listed, error)))
        return false;
    /* As in PyTorch, the first reference to a storage gives it its type. */
    for (size_t i = 0; i < count; i++)
        if (!i ||
            !span_equal(saved->storages[i].key, saved->storages[saved->storage_count - 1].key))
            saved->storages[saved->storage_count++] = saved->storages[i];
    return true;
}

struct torch_storage *storage_named(const struct saved_value *saved, struct span key)
{
    return span_search(key, saved->storages, saved->storage_count, sizeof *saved->storages);
}

const struct torch_storage *storage_referred_to(const struct saved_value *saved,
                                                const struct py_value *reference, uint64_t *first,
                                                uint64_t *count)
{
    struct torch_storage described;
    const struct torch_storage *storage =
        describe_storage(reference, &described) ? storage_named(saved, described.key) : NULL;
    if (!storage)
        return NULL;
    const struct py_value *range = py_item(reference->id, REFERENCE_RANGE);
    *first = 0;
    *count = storage->count;
    bool is_sound = !py_is(range, PY_LIST) ||
                    (py_size(py_item(range, 1), first) && py_size(py_item(range, 2), count) &&
                     range_fits(*first, *count, storage->count));
    return is_sound ? storage : NULL;
}
