/* Element types, and what each is called in the formats that smfs writes. */
#pragma once

#include "base/util.h"

/* A format maps its own names or numbers to these. New ones go at the end, since summaries break
 * ties in this order. */
enum dtype_id {
    DTYPE_INVALID,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_INT32,
    DTYPE_UINT8,
    DTYPE_INT16,
    DTYPE_INT8,
    DTYPE_STRING,
    DTYPE_COMPLEX64,
    DTYPE_INT64,
    DTYPE_BOOL,
    DTYPE_QINT8,
    DTYPE_QUINT8,
    DTYPE_QINT32,
    DTYPE_BFLOAT16,
    DTYPE_QINT16,
    DTYPE_QUINT16,
    DTYPE_UINT16,
    DTYPE_COMPLEX128,
    DTYPE_FLOAT16,
    DTYPE_RESOURCE,
    DTYPE_VARIANT,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_FLOAT8_E5M2,
    DTYPE_FLOAT8_E4M3FN,
    DTYPE_FLOAT8_E4M3FNUZ,
    DTYPE_FLOAT8_E4M3B11FNUZ,
    DTYPE_FLOAT8_E5M2FNUZ,
    DTYPE_INT4, /* like all that are narrower than a byte, it is read as a byte for each element */
    DTYPE_UINT4,
    DTYPE_INT2,
    DTYPE_UINT2,
    DTYPE_OBJECT, /* whatever has no counterpart here, such as a record or a Python object */
    DTYPE_FLOAT4_E2M1FN,
    DTYPE_FLOAT6_E2M3FN,
    DTYPE_FLOAT6_E3M2FN,
    DTYPE_FLOAT8_E8M0FNU,
    DTYPE_Q4_0, /* from here on, ggml's block types */
    DTYPE_Q4_1,
    DTYPE_Q5_0,
    DTYPE_Q5_1,
    DTYPE_Q8_0,
    DTYPE_Q2_K,
    DTYPE_Q3_K,
    DTYPE_Q4_K,
    DTYPE_Q5_K,
    DTYPE_Q6_K,
    DTYPE_IQ1_S, /* from here to IQ3_S, points on a grid */
    DTYPE_IQ1_M,
    DTYPE_IQ2_XXS,
    DTYPE_IQ2_XS,
    DTYPE_IQ2_S,
    DTYPE_IQ3_XXS,
    DTYPE_IQ3_S,
    DTYPE_IQ4_NL,
    DTYPE_IQ4_XS,
    DTYPE_TQ1_0,
    DTYPE_TQ2_0,
    DTYPE_MXFP4,
    DTYPE_NVFP4,
    DTYPE_Q1_0,
    DTYPE_COUNT,
    DTYPE_NUMBERED = 256, /* plus the format's own number, for a type that this release lacks */
};

/* Shown as "dtype33". */
static inline uint32_t dtype_numbered(uint32_t number)
{
    return DTYPE_NUMBERED + MIN(number, UINT32_MAX - DTYPE_NUMBERED);
}

enum dtype_kind {
    KIND_UNKNOWN, /* at most its bytes can be served */
    KIND_FLOAT,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_BOOL,
    KIND_COMPLEX,
    KIND_STRING,
    KIND_OPAQUE, /* variants and resources */
};

/* Which bit patterns of a small float are not ordinary numbers. */
enum float_specials {
    SPECIALS_IEEE,      /* the top exponent holds the infinities and NaNs */
    SPECIALS_TOP_NAN,   /* "fn": all ones is NaN, and nothing is infinite */
    SPECIALS_MINUS_NAN, /* "fnuz": minus zero is NaN, and nothing is infinite */
    SPECIALS_NONE,
    SPECIALS_POWER, /* "e8m0fnu": an exponent without sign, mantissa or zero; all ones is NaN */
};

#define LARGEST_ELEMENT 16

/* A block type stores its elements only together, as codes and their scales. They are read as the
 * float32 values that they stand for, and its `kind`, `size` and `npy` are those of float32. */
struct dtype_block {
    uint32_t elements; /* 0 for any other type */
    uint32_t bytes;
};

struct dtype {
    const char *name;
    enum dtype_kind kind;
    uint8_t size;            /* of an element; 0 if that varies */
    const char *npy;         /* NumPy's descr; NULL if it has none, or for strings */
    const char *safetensors; /* or NULL */
    uint8_t bits;            /* the mantissa of a float, or the width of an integer within a byte */
    uint8_t bias;            /* of a small float's exponent */
    uint8_t float_width;     /* in bits, of a float that is narrower than a byte; or 0 */
    enum float_specials specials;
    struct dtype_block block;
};

/* Never NULL. The name is NULL for a numbered type. */
const struct dtype *dtype_of(uint32_t id);

/* The type with that name, unless it is a block type; or DTYPE_INVALID. */
uint32_t dtype_named(const char *name);

struct dtype_name {
    char text[24];
};

struct dtype_name dtype_name(uint32_t id);

static inline bool dtype_is_real_number(const struct dtype *dtype)
{
    return dtype->kind == KIND_FLOAT || dtype->kind == KIND_SIGNED || dtype->kind == KIND_UNSIGNED;
}

/* TensorFlow's qint8 and its like. */
static inline bool dtype_is_for_quantizing(uint32_t id)
{
    return id < DTYPE_COUNT && dtype_of(id)->name[0] == 'q' && !dtype_of(id)->block.elements;
}

static inline bool dtype_is_read_as_float32(const struct dtype *dtype)
{
    return dtype->kind == KIND_FLOAT && dtype->size == sizeof(float);
}

/* The size of value.raw, for so many elements of a fixed size. */
static inline uint64_t dtype_stored_size(const struct dtype *dtype, uint64_t elements)
{
    struct dtype_block block = dtype->block;
    return block.elements ? elements / block.elements * block.bytes : elements * dtype->size;
}

/* How many bits an element takes where narrow ones are packed. */
static inline unsigned dtype_bits(const struct dtype *dtype)
{
    unsigned narrow = dtype->kind == KIND_FLOAT ? dtype->float_width : dtype->bits;
    return narrow ? narrow : dtype->size * 8U;
}

/* Complex elements are two numbers. */
static inline size_t dtype_parts(const struct dtype *dtype)
{
    return dtype->kind == KIND_COMPLEX ? 2 : 1;
}

/* Turns `size` bytes of big-endian elements little-endian, in place. */
void dtype_swap_bytes(const struct dtype *dtype, void *elements, size_t size);
