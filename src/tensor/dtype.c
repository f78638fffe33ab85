#include "tensor/dtype.h"

#include <stdio.h>
#include <string.h>

#define BLOCKS(text, count, stored)                                                                \
    {                                                                                              \
        .name = (text), .kind = KIND_FLOAT, .size = 4, .npy = "<f4", .block = {                    \
            .elements = (count),                                                                   \
            .bytes = (stored)                                                                      \
        }                                                                                          \
    }

/* clang-format off */
static const struct dtype dtypes[DTYPE_COUNT] = {
    [DTYPE_INVALID]            = {"invalid"},
    [DTYPE_FLOAT32]            = {"float32",            KIND_FLOAT,    4, "<f4", "F32"},
    [DTYPE_FLOAT64]            = {"float64",            KIND_FLOAT,    8, "<f8", "F64"},
    [DTYPE_INT32]              = {"int32",              KIND_SIGNED,   4, "<i4", "I32"},
    [DTYPE_UINT8]              = {"uint8",              KIND_UNSIGNED, 1, "|u1", "U8"},
    [DTYPE_INT16]              = {"int16",              KIND_SIGNED,   2, "<i2", "I16"},
    [DTYPE_INT8]               = {"int8",               KIND_SIGNED,   1, "|i1", "I8"},
    [DTYPE_STRING]             = {"string",             KIND_STRING,   0},
    [DTYPE_COMPLEX64]          = {"complex64",          KIND_COMPLEX,  8, "<c8", "C64"},
    [DTYPE_INT64]              = {"int64",              KIND_SIGNED,   8, "<i8", "I64"},
    [DTYPE_BOOL]               = {"bool",               KIND_BOOL,     1, "|b1", "BOOL"},
    [DTYPE_QINT8]              = {"qint8",              KIND_SIGNED,   1, "|i1", "I8"},
    [DTYPE_QUINT8]             = {"quint8",             KIND_UNSIGNED, 1, "|u1", "U8"},
    [DTYPE_QINT32]             = {"qint32",             KIND_SIGNED,   4, "<i4", "I32"},
    [DTYPE_BFLOAT16]           = {"bfloat16",           KIND_FLOAT,    2, "<f4", "BF16"},
    [DTYPE_QINT16]             = {"qint16",             KIND_SIGNED,   2, "<i2", "I16"},
    [DTYPE_QUINT16]            = {"quint16",            KIND_UNSIGNED, 2, "<u2", "U16"},
    [DTYPE_UINT16]             = {"uint16",             KIND_UNSIGNED, 2, "<u2", "U16"},
    [DTYPE_COMPLEX128]         = {"complex128",         KIND_COMPLEX,  16, "<c16"},
    [DTYPE_FLOAT16]            = {"float16",            KIND_FLOAT,    2, "<f2", "F16", 10, 15},
    [DTYPE_RESOURCE]           = {"resource",           KIND_OPAQUE,   0},
    [DTYPE_VARIANT]            = {"variant",            KIND_OPAQUE,   0},
    [DTYPE_UINT32]             = {"uint32",             KIND_UNSIGNED, 4, "<u4", "U32"},
    [DTYPE_UINT64]             = {"uint64",             KIND_UNSIGNED, 8, "<u8", "U64"},
    [DTYPE_FLOAT8_E5M2]        = {"float8_e5m2",        KIND_FLOAT,    1, "<f4", "F8_E5M2", 2, 15},
    [DTYPE_FLOAT8_E4M3FN]      = {"float8_e4m3fn",      KIND_FLOAT,    1, "<f4", "F8_E4M3", 3, 7, .specials = SPECIALS_TOP_NAN},
    [DTYPE_FLOAT8_E4M3FNUZ]    = {"float8_e4m3fnuz",    KIND_FLOAT,    1, "<f4", "F8_E4M3FNUZ", 3, 8, .specials = SPECIALS_MINUS_NAN},
    [DTYPE_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", KIND_FLOAT,    1, "<f4", NULL, 3, 11, .specials = SPECIALS_MINUS_NAN},
    [DTYPE_FLOAT8_E5M2FNUZ]    = {"float8_e5m2fnuz",    KIND_FLOAT,    1, "<f4", "F8_E5M2FNUZ", 2, 16, .specials = SPECIALS_MINUS_NAN},
    [DTYPE_INT4]               = {"int4",               KIND_SIGNED,   1, "|i1", NULL, 4},
    [DTYPE_UINT4]              = {"uint4",              KIND_UNSIGNED, 1, "|u1", NULL, 4},
    [DTYPE_INT2]               = {"int2",               KIND_SIGNED,   1, "|i1", NULL, 2},
    [DTYPE_UINT2]              = {"uint2",              KIND_UNSIGNED, 1, "|u1", NULL, 2},
    [DTYPE_OBJECT]             = {"object"},
    [DTYPE_FLOAT4_E2M1FN]      = {"float4_e2m1fn",      KIND_FLOAT,    1, "<f4", "F4", 1, 1, 4, SPECIALS_NONE},
    [DTYPE_FLOAT6_E2M3FN]      = {"float6_e2m3fn",      KIND_FLOAT,    1, "<f4", "F6_E2M3", 3, 1, 6, SPECIALS_NONE},
    [DTYPE_FLOAT6_E3M2FN]      = {"float6_e3m2fn",      KIND_FLOAT,    1, "<f4", "F6_E3M2", 2, 3, 6, SPECIALS_NONE},
    [DTYPE_FLOAT8_E8M0FNU]     = {"float8_e8m0fnu",     KIND_FLOAT,    1, "<f4", "F8_E8M0", 0, 127, .specials = SPECIALS_POWER},
    [DTYPE_Q4_0]               = BLOCKS("q4_0",    32,  18),
    [DTYPE_Q4_1]               = BLOCKS("q4_1",    32,  20),
    [DTYPE_Q5_0]               = BLOCKS("q5_0",    32,  22),
    [DTYPE_Q5_1]               = BLOCKS("q5_1",    32,  24),
    [DTYPE_Q8_0]               = BLOCKS("q8_0",    32,  34),
    [DTYPE_Q2_K]               = BLOCKS("q2_k",    256, 84),
    [DTYPE_Q3_K]               = BLOCKS("q3_k",    256, 110),
    [DTYPE_Q4_K]               = BLOCKS("q4_k",    256, 144),
    [DTYPE_Q5_K]               = BLOCKS("q5_k",    256, 176),
    [DTYPE_Q6_K]               = BLOCKS("q6_k",    256, 210),
    [DTYPE_IQ1_S]              = BLOCKS("iq1_s",   256, 50),
    [DTYPE_IQ1_M]              = BLOCKS("iq1_m",   256, 56),
    [DTYPE_IQ2_XXS]            = BLOCKS("iq2_xxs", 256, 66),
    [DTYPE_IQ2_XS]             = BLOCKS("iq2_xs",  256, 74),
    [DTYPE_IQ2_S]              = BLOCKS("iq2_s",   256, 82),
    [DTYPE_IQ3_XXS]            = BLOCKS("iq3_xxs", 256, 98),
    [DTYPE_IQ3_S]              = BLOCKS("iq3_s",   256, 110),
    [DTYPE_IQ4_NL]             = BLOCKS("iq4_nl",  32,  18),
    [DTYPE_IQ4_XS]             = BLOCKS("iq4_xs",  256, 136),
    [DTYPE_TQ1_0]              = BLOCKS("tq1_0",   256, 54),
    [DTYPE_TQ2_0]              = BLOCKS("tq2_0",   256, 66),
    [DTYPE_MXFP4]              = BLOCKS("mxfp4",   32,  17),
    [DTYPE_NVFP4]              = BLOCKS("nvfp4",   64,  36),
    [DTYPE_Q1_0]               = BLOCKS("q1_0",    128, 18),
};
/* clang-format on */

const struct dtype *dtype_of(uint32_t id)
{
    static const struct dtype numbered = {0};
    return id < DTYPE_COUNT ? &dtypes[id] : &numbered;
}

uint32_t dtype_named(const char *name)
{
    for (uint32_t id = 0; id < DTYPE_COUNT; id++)
        if (strcmp(dtypes[id].name, name) == 0 && !dtypes[id].block.elements)
            return id;
    return DTYPE_INVALID;
}

struct dtype_name dtype_name(uint32_t id)
{
    struct dtype_name name;
    if (id < DTYPE_COUNT)
        stpcpy(name.text, dtypes[id].name);
    else
        snprintf(name.text, sizeof name.text, "dtype%u", id - DTYPE_NUMBERED);
    return name;
}

/* Inlined for each width, so that the loop vectorises. */
static inline void swap_each(char *bytes, size_t size, size_t width)
{
    for (char *number = bytes; number < bytes + size; number += width) {
        uint64_t value = 0;
        memcpy(&value, number, width);
        value = __builtin_bswap64(value) >> (64 - 8 * width);
        memcpy(number, &value, width);
    }
}

void dtype_swap_bytes(const struct dtype *dtype, void *elements, size_t size)
{
    size_t width = dtype->size / dtype_parts(dtype);
    if (width == 2)
        swap_each(elements, size, 2);
    else if (width == 4)
        swap_each(elements, size, 4);
    else if (width == 8)
        swap_each(elements, size, 8);
}
