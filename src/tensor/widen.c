#include "tensor/widen.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

static float decode_float8(const struct dtype *dtype, unsigned byte)
{
    if (dtype->specials == SPECIALS_POWER)
        return byte == 0xFF ? NAN : ldexpf(1, (int)byte - dtype->bias);
    unsigned sign = 1U << (dtype->float_width ? dtype->float_width - 1 : 7);
    unsigned magnitude = byte & (sign - 1);
    unsigned exponent = magnitude >> dtype->bits;
    unsigned mantissa = magnitude & ((1U << dtype->bits) - 1);
    float value;
    if (dtype->specials == SPECIALS_IEEE && exponent == 0x7FU >> dtype->bits)
        value = mantissa ? NAN : INFINITY;
    else if ((dtype->specials == SPECIALS_TOP_NAN && magnitude == 0x7F) ||
             (dtype->specials == SPECIALS_MINUS_NAN && byte == 0x80))
        value = NAN;
    else if (exponent == 0)
        value = ldexpf((float)mantissa, 1 - dtype->bias - dtype->bits);
    else
        value = ldexpf((float)(mantissa | 1U << dtype->bits),
                       (int)exponent - dtype->bias - dtype->bits);
    return byte & sign ? -value : value;
}

static float float8_values[DTYPE_COUNT][256]; /* also of narrower floats, which take a byte */

static void tabulate_float8(void)
{
    for (uint32_t id = 0; id < DTYPE_COUNT; id++)
        if (dtype_of(id)->kind == KIND_FLOAT && dtype_of(id)->size == 1)
            for (unsigned byte = 0; byte < 256; byte++)
                float8_values[id][byte] = decode_float8(dtype_of(id), byte);
}

static const float *float8_table(const struct dtype *dtype)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tabulate_float8);
    return float8_values[dtype - dtype_of(0)];
}

/* Sets out[i] to an expression of `in`, the i-th stored element. */
#define CONVERT(from, to, expression)                                                              \
    for (size_t i = 0; i < count; i++) {                                                           \
        from in;                                                                                   \
        memcpy(&in, (const char *)stored + i * sizeof in, sizeof in);                              \
        to result = (to)(expression);                                                              \
        memcpy((char *)out + i * sizeof result, &result, sizeof result);                           \
    }

/* TensorFlow leaves the bits above a narrow integer undefined. */
static inline int narrow_integer(const struct dtype *dtype, uint8_t byte)
{
    int value = byte & ((1 << dtype->bits) - 1);
    int sign = dtype->kind == KIND_SIGNED ? 1 << (dtype->bits - 1) : 0;
    return (value ^ sign) - sign;
}

bool npy_is_widened(const struct dtype *dtype)
{
    if (dtype->kind == KIND_FLOAT)
        return dtype->size == 1 || dtype == dtype_of(DTYPE_BFLOAT16);
    return dtype->bits != 0;
}

size_t npy_element_size(const struct dtype *dtype)
{
    return dtype->kind == KIND_FLOAT && npy_is_widened(dtype) ? sizeof(float) : dtype->size;
}

VECTORISED static void widen_bfloat16(const void *restrict stored, size_t count, void *restrict out)
{
    CONVERT(uint16_t, uint32_t, (uint32_t)in << 16)
}

void widen_to_npy(const struct dtype *dtype, const void *stored, size_t count, void *out)
{
    if (dtype->kind != KIND_FLOAT) {
        CONVERT(uint8_t, uint8_t, narrow_integer(dtype, in))
    } else if (dtype->size == 1) {
        const float *values = float8_table(dtype);
        CONVERT(uint8_t, float, values[in])
    } else {
        widen_bfloat16(stored, count, out);
    }
}

VECTORISED static void floats_to_doubles(const struct dtype *dtype, const void *restrict stored,
                                         size_t count, double *restrict out)
{
    size_t size = dtype->size / dtype_parts(dtype);
    if (size == 8) {
        CONVERT(double, double, in)
    } else if (size == 4) {
        CONVERT(float, double, in)
    } else if (size == 1) {
        const float *values = float8_table(dtype);
        CONVERT(uint8_t, double, values[in])
    } else if (dtype == dtype_of(DTYPE_BFLOAT16)) {
        CONVERT(uint16_t, double, float_from_bits((uint32_t)in << 16))
    } else {
        CONVERT(uint16_t, double, decode_float16(in))
    }
}

VECTORISED static void integers_to_doubles(const struct dtype *dtype, const void *restrict stored,
                                           size_t count, double *restrict out)
{
    if (dtype->bits) {
        CONVERT(uint8_t, double, narrow_integer(dtype, in))
        return;
    }
    bool is_signed = dtype->kind == KIND_SIGNED;
    switch (dtype->size) {
    case 1:
        CONVERT(uint8_t, double, is_signed ? (int)(int8_t)in : (int)in)
        break;
    case 2:
        CONVERT(uint16_t, double, is_signed ? (int)(int16_t)in : (int)in)
        break;
    case 4:
        CONVERT(uint32_t, double, is_signed ? (double)(int32_t)in : (double)in)
        break;
    default:
        CONVERT(uint64_t, double, is_signed ? (double)(int64_t)in : (double)in)
    }
}

void widen_to_doubles(const struct dtype *dtype, const void *stored, size_t count, double *out)
{
    if (dtype->kind == KIND_FLOAT || dtype->kind == KIND_COMPLEX)
        floats_to_doubles(dtype, stored, count, out);
    else
        integers_to_doubles(dtype, stored, count, out);
}

__int128 widen_integer(const struct dtype *dtype, const void *stored)
{
    uint64_t bits = 0;
    memcpy(&bits, stored, dtype->size);
    if (dtype->bits)
        return narrow_integer(dtype, (uint8_t)bits);
    __int128 sign = dtype->kind == KIND_SIGNED ? (__int128)1 << (8 * dtype->size - 1) : 0;
    return ((__int128)bits ^ sign) - sign;
}
