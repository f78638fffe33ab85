#include "format/dtype.h"

#include "format/fields.h"

#include <stdio.h>
#include <string.h>

#define REFERENCE_OFFSET 100

/* clang-format off */
static const struct dtype dtypes[] = {
    [0]  = {"invalid"},
    [1]  = {"float32",    KIND_FLOAT,    4,  TENSOR_FLOATS,     "<f4",  "F32"},
    [2]  = {"float64",    KIND_FLOAT,    8,  TENSOR_DOUBLES,    "<f8",  "F64"},
    [3]  = {"int32",      KIND_SIGNED,   4,  TENSOR_INTS,       "<i4",  "I32"},
    [4]  = {"uint8",      KIND_UNSIGNED, 1,  TENSOR_INTS,       "|u1",  "U8"},
    [5]  = {"int16",      KIND_SIGNED,   2,  TENSOR_INTS,       "<i2",  "I16"},
    [6]  = {"int8",       KIND_SIGNED,   1,  TENSOR_INTS,       "|i1",  "I8"},
    [7]  = {"string",     KIND_STRING,   0,  TENSOR_STRINGS},
    [8]  = {"complex64",  KIND_COMPLEX,  8,  TENSOR_COMPLEX64,  "<c8",  "C64"},
    [9]  = {"int64",      KIND_SIGNED,   8,  TENSOR_INT64S,     "<i8",  "I64"},
    [10] = {"bool",       KIND_BOOL,     1,  TENSOR_BOOLS,      "|b1",  "BOOL"},
    [11] = {"qint8",      KIND_SIGNED,   1,  TENSOR_INTS,       "|i1",  "I8"},
    [12] = {"quint8",     KIND_UNSIGNED, 1,  TENSOR_INTS,       "|u1",  "U8"},
    [13] = {"qint32",     KIND_SIGNED,   4,  TENSOR_INTS,       "<i4",  "I32"},
    [14] = {"bfloat16",   KIND_FLOAT,    2,  TENSOR_HALVES,     "<f4",  "BF16"},
    [15] = {"qint16",     KIND_SIGNED,   2,  TENSOR_INTS,       "<i2",  "I16"},
    [16] = {"quint16",    KIND_UNSIGNED, 2,  TENSOR_INTS,       "<u2",  "U16"},
    [17] = {"uint16",     KIND_UNSIGNED, 2,  TENSOR_INTS,       "<u2",  "U16"},
    [18] = {"complex128", KIND_COMPLEX,  16, TENSOR_COMPLEX128, "<c16"},
    [19] = {"float16",    KIND_FLOAT,    2,  TENSOR_HALVES,     "<f2",  "F16", 10, 15},
    [20] = {"resource",   KIND_OPAQUE,   0,  TENSOR_RESOURCES},
    [21] = {"variant",    KIND_OPAQUE,   0,  TENSOR_VARIANTS},
    [22] = {"uint32",     KIND_UNSIGNED, 4,  TENSOR_UINT32S,    "<u4",  "U32"},
    [23] = {"uint64",     KIND_UNSIGNED, 8,  TENSOR_UINT64S,    "<u8",  "U64"},

    [24] = {"float8_e5m2",        KIND_FLOAT, 1, TENSOR_FLOAT8S, "<f4", "F8_E5M2",     2, 15},
    [25] = {"float8_e4m3fn",      KIND_FLOAT, 1, TENSOR_FLOAT8S, "<f4", "F8_E4M3",     3, 7,  SPECIALS_TOP_NAN},
    [26] = {"float8_e4m3fnuz",    KIND_FLOAT, 1, TENSOR_FLOAT8S, "<f4", "F8_E4M3FNUZ", 3, 8,  SPECIALS_MINUS_NAN},
    [27] = {"float8_e4m3b11fnuz", KIND_FLOAT, 1, TENSOR_FLOAT8S, "<f4", NULL,          3, 11, SPECIALS_MINUS_NAN},
    [28] = {"float8_e5m2fnuz",    KIND_FLOAT, 1, TENSOR_FLOAT8S, "<f4", "F8_E5M2FNUZ", 2, 16, SPECIALS_MINUS_NAN},

    [29] = {"int4",  KIND_SIGNED,   1, TENSOR_INTS, "|i1", NULL, 4},
    [30] = {"uint4", KIND_UNSIGNED, 1, TENSOR_INTS, "|u1", NULL, 4},
    [31] = {"int2",  KIND_SIGNED,   1, TENSOR_INTS, "|i1", NULL, 2},
    [32] = {"uint2", KIND_UNSIGNED, 1, TENSOR_INTS, "|u1", NULL, 2},
};
/* clang-format on */

uint32_t dtype_base(uint32_t number)
{
    bool is_reference = number > REFERENCE_OFFSET && number < 2 * REFERENCE_OFFSET;
    return is_reference ? number - REFERENCE_OFFSET : number;
}

const struct dtype *dtype_of(uint32_t number)
{
    static const struct dtype unknown = {0};
    number = dtype_base(number);
    return number < COUNT_OF(dtypes) ? &dtypes[number] : &unknown;
}

struct dtype_name dtype_name(uint32_t number)
{
    struct dtype_name name;
    const char *known = dtype_of(number)->name;
    if (known)
        stpcpy(name.text, known);
    else
        snprintf(name.text, sizeof name.text, "dtype%u", dtype_base(number));
    return name;
}
