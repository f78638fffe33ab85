#include "formats/pytorch/numpy_values.h"

#include "base/limits.h"
#include "formats/numpy/array.h"
#include "formats/pytorch/latin1.h"
#include "tensor/widen.h"

#include <stdio.h>

#define LATIN1_BYTES_PER_STEP 1024

struct pickled_array {
    const struct py_value *sizes;
    const struct py_value *dtype;
    const struct py_value *data;
    bool is_fortran;
    const struct py_value *axes; /* the data's axis for each of the array's, or NULL */
};

/* NumPy 2 renamed its module. */
static bool is_made_by(const struct py_value *value, const char *function)
{
    struct span name = py_class(value);
    return span_strip_suffix(&name, function) &&
           (span_is(name, "numpy.core.") || span_is(name, "numpy._core."));
}

/* dtype("f4") with the state (VERSION, "<", ...). */
static struct array_type type_of(const struct py_value *dtype)
{
    char descr[32];
    snprintf(descr, sizeof descr, "%.1s%.24s", py_text(py_item(py_state(dtype), 1)).data,
             py_text(py_argument(dtype, 0)).data);
    return array_type_of(span_of(descr));
}

/* Empty if it is no array. Protocol 5 has the second form. */
static struct pickled_array array_of(const struct py_value *value)
{
    if (is_made_by(value, "multiarray._reconstruct")) {
        const struct py_value *state = py_state(value);
        const struct py_value *is_fortran = py_item(state, 3);
        return (struct pickled_array){
            py_item(state, 1), py_item(state, 2), py_item(state, 4),
            (py_is(is_fortran, PY_BOOL) || py_is(is_fortran, PY_INTEGER)) && is_fortran->integer};
    }
    if (!is_made_by(value, "numeric._frombuffer"))
        return (struct pickled_array){0};
    return (struct pickled_array){py_argument(value, 2), py_argument(value, 1),
                                  py_argument(value, 0),
                                  span_is(py_text(py_argument(value, 3)), "F"),
                                  py_length(py_argument(value, 4)) ? py_argument(value, 4) : NULL};
}

static bool is_bytes(const struct py_value *value)
{
    return py_is(value, PY_BYTES) || py_is(value, PY_TEXT) || py_is(value, PY_LATIN1);
}

bool is_numpy_array(const struct py_value *value)
{
    return is_bytes(array_of(value).data);
}

struct py_value *numpy_objects(const struct py_value *value)
{
    struct pickled_array array = array_of(value);
    if (!py_is(array.data, PY_LIST))
        return NULL;
    return py_length(array.sizes) ? (struct py_value *)array.data : py_item(array.data, 0);
}

static bool find_data(const struct py_value *data, struct region *region, struct pickles *pickles,
                      struct arena *arena, struct error *error)
{
    if (!is_bytes(data))
        return true;
    region->offset = data->string.offset;
    region->size = data->string.size;
    if (data->kind != PY_LATIN1)
        return true;
    const struct source *bytes =
        pickles_spend(pickles, region->size / LATIN1_BYTES_PER_STEP, region->source->path, error)
            ? latin1_open(*region, arena, error)
            : NULL;
    if (bytes)
        *region = whole_of(bytes);
    return bytes;
}

struct tensor *numpy_array_add(struct tensor_list *list, struct span key,
                               const struct py_value *value, const struct source *source,
                               struct pickles *pickles, struct error *error)
{
    struct pickled_array pickled = array_of(value);
    struct array array = {type_of(pickled.dtype), SHAPE_UNKNOWN, pickled.is_fortran, {source}};
    int64_t dims[LIMIT_RANK];
    int rank;
    if (py_sizes(pickled.sizes, dims, &rank) &&
        !shape_keep(&array.shape, dims, (size_t)rank, source->path, list->arena, error))
        return NULL;
    if (pickled.axes)
        array.type.obstacle = "is a NumPy array with its axes in a rare order; save it after "
                              "numpy.ascontiguousarray()";
    const struct fault *fault = NULL;
    if (!find_data(pickled.data, &array.data, pickles, list->arena, error) &&
        !(fault = arena_fault(list->arena, error)))
        return NULL;
    struct tensor *tensor = array_add(list, key, array, error);
    if (tensor && fault)
        tensor->fault = fault;
    if (tensor && tensor->elements * array.type.size != array.data.size &&
        !tensor_list_reject(list, tensor, ERROR_DAMAGED,
                            "has more or less data than its shape needs; " COPY_AGAIN, error))
        return NULL;
    return tensor;
}

bool numpy_scalar(const struct py_value *value, struct py_value *scalar)
{
    const struct py_value *data = py_argument(value, 1);
    if (!is_made_by(value, "multiarray.scalar") || !is_bytes(data) || !data->string.data)
        return false;
    struct array_type type = type_of(py_argument(value, 0));
    const struct dtype *dtype = dtype_of(type.dtype);
    uint8_t bytes[2 * LARGEST_ELEMENT + 1] = {0};
    size_t size = MIN(data->string.size, sizeof bytes - 1);
    memcpy(bytes, data->string.data, size);
    if (data->kind == PY_LATIN1)
        size = latin1_decode(bytes, size);
    if (size != dtype->size || !(dtype_is_real_number(dtype) || dtype->kind == KIND_BOOL))
        return false;
    if (type.big_endian)
        dtype_swap_bytes(dtype, bytes, size);
    if (dtype->kind == KIND_FLOAT || widen_integer(dtype, bytes) > INT64_MAX) {
        scalar->kind = PY_REAL;
        widen_to_doubles(dtype, bytes, 1, &scalar->real);
    } else {
        scalar->kind = dtype->kind == KIND_BOOL ? PY_BOOL : PY_INTEGER;
        scalar->integer = (int64_t)widen_integer(dtype, bytes);
    }
    return true;
}
