#include "formats/numpy/array.h"

#include "base/limits.h"
#include "formats/numpy/padded_strings.h"
#include "tensor/strided.h"

#include <stdio.h>

static struct array_type unreadable(const char *obstacle)
{
    return (struct array_type){DTYPE_OBJECT, .obstacle = obstacle};
}

static uint32_t number_type(char kind, uint64_t size)
{
    char name[32];
    const char *stem = kind == 'f'   ? "float"
                       : kind == 'i' ? "int"
                       : kind == 'u' ? "uint"
                       : kind == 'c' ? "complex"
                                     : "";
    if (size == 1 && (kind == 'b' || kind == 'f'))
        return kind == 'b' ? DTYPE_BOOL : DTYPE_FLOAT8_E5M2; /* as ml_dtypes writes it */
    snprintf(name, sizeof name, "%s%u", stem, 8 * (unsigned)MIN(size, 64));
    return dtype_named(name);
}

struct array_type array_type_of(struct span descr)
{
    /* NumPy's own two opaque bytes are "|V2"; only ml_dtypes and MLX give them an order. */
    if (span_is(descr, "<V2") || span_is(descr, "bfloat16"))
        return (struct array_type){DTYPE_BFLOAT16, 2};
    if (span_starts_with(descr, "[") || span_starts_with(descr, "("))
        return unreadable("is an array of records; save each field as an array of its own");

    struct array_type type = {.big_endian = span_starts_with(descr, ">")};
    if (descr.size && descr.data[0] && strchr("<>|=", descr.data[0]))
        descr = span_from(descr, 1);
    char kind = (char)(descr.size ? descr.data[0] : '?');
    if (kind == 'O') {
        type = unreadable("is a pickle of Python objects, none of which is an array; if you "
                          "trust it, load it with allow_pickle=True");
        type.is_pickled = true;
        return type;
    }
    if (kind == 'M' || kind == 'm')
        return unreadable("holds dates or durations; save it as int64");
    if (kind == 'V')
        return unreadable(
            "holds bytes of a type that was not recorded, perhaps bfloat16 or float8; "
            "save it as float32");
    if (span_to_decimal(span_from(descr, 1), &type.size) && type.size <= UINT32_MAX) {
        type.is_unicode = kind == 'U';
        type.dtype = kind == 'S' || kind == 'U' ? DTYPE_STRING : number_type(kind, type.size);
        type.size *= type.is_unicode ? sizeof(uint32_t) : 1;
    }
    return type.dtype ? type
                      : unreadable("has a type that smfs lacks, such as long double; save it as "
                                   "float64");
}

static bool store_array(struct tensor_list *list, struct tensor *tensor, struct array array,
                        struct error *error)
{
    int64_t strides[LIMIT_RANK];
    uint64_t size;
    if (array.type.obstacle)
        return tensor_list_reject(list, tensor, ERROR_UNSUPPORTED, array.type.obstacle, error);
    if (!multiply_fits(tensor->elements, array.type.size, &size) || size > LIMIT_TENSOR_BYTES)
        return tensor_list_reject(list, tensor, ERROR_LIMIT,
                                  "is past the limit of 1 PiB; see LIMITS in smfs(1)", error);
    if (array.type.dtype == DTYPE_STRING) {
        struct padded_strings strings = {{array.data.source, array.data.offset, size},
                                         array.type.size,
                                         array.type.is_unicode,
                                         array.type.big_endian,
                                         array.is_fortran};
        return store_padded_strings(list, tensor, strings, error);
    }
    dense_strides(array.shape, array.is_fortran, strides);
    array.data.size = MAX(array.data.size, size);
    return store_strided(list, tensor,
                         (struct strided){array.data, 0, strides, array.type.big_endian}, error);
}

struct tensor *array_add(struct tensor_list *list, struct span key, struct array array,
                         struct error *error)
{
    struct tensor *tensor = tensor_list_add(list, key, array.type.dtype, array.shape, error);
    return tensor && (tensor->fault || store_array(list, tensor, array, error)) ? tensor : NULL;
}
