/* TensorFlow's element types, and what each becomes elsewhere. */
#pragma once

#include "base/util.h"

/* The numbers of the DataType enum that code refers to. */
enum dtype_number {
    DTYPE_INVALID = 0,
    DTYPE_FLOAT32 = 1,
    DTYPE_FLOAT64 = 2,
    DTYPE_STRING = 7,
    DTYPE_INT64 = 9,
    DTYPE_BOOL = 10,
    DTYPE_BFLOAT16 = 14,
    DTYPE_FLOAT16 = 19,
};

enum dtype_kind {
    KIND_UNKNOWN, /* from a later TensorFlow: only its bytes can be served */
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
};

struct dtype {
    const char *name;
    enum dtype_kind kind;
    uint8_t size;            /* of an element; 0 if that varies */
    uint8_t proto_field;     /* where a TensorProto lists its values */
    const char *npy;         /* NumPy's descr; NULL if it has none, or for strings */
    const char *safetensors; /* or NULL */
    uint8_t bits;            /* the mantissa of a float, or the width of an integer within a byte */
    uint8_t bias;            /* of a small float's exponent */
    enum float_specials specials;
};

/* The number without the offset that marks a reference. */
uint32_t dtype_base(uint32_t number);

/* Never NULL. The name is NULL for a number that this release does not know. */
const struct dtype *dtype_of(uint32_t number);

struct dtype_name {
    char text[24];
};
struct dtype_name dtype_name(uint32_t number);

static inline bool dtype_is_real_number(const struct dtype *dtype)
{
    return dtype->kind == KIND_FLOAT || dtype->kind == KIND_SIGNED || dtype->kind == KIND_UNSIGNED;
}

/* Complex elements are two numbers. */
static inline size_t dtype_parts(const struct dtype *dtype)
{
    return dtype->kind == KIND_COMPLEX ? 2 : 1;
}
