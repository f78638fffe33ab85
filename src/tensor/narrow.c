#include "tensor/narrow.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define DOUBLE_MANTISSA 52
#define DOUBLE_BIAS 1023
#define DOUBLE_INFINITY INT64_C(0x7FF0000000000000)
#define CODES_PER_STEP 1024

/* A float type, and the bit patterns that it gives special meanings. */
struct encoding {
    int mantissa;
    int bias;
    int64_t sign;
    int64_t largest;
    int64_t nan;
    bool has_infinity; /* as the pattern after the largest */
    bool has_minus_zero;
};

bool can_narrow_to(const struct dtype *dtype)
{
    return dtype->kind == KIND_FLOAT && !dtype->block.elements &&
           (dtype->size > 1 || (dtype->bits && strncmp(dtype->name, "float8", 6) == 0));
}

static struct encoding encoding_of(const struct dtype *dtype)
{
    struct encoding type = {dtype->bits, dtype->bias, INT64_C(1) << (8 * dtype->size - 1),
                            .has_infinity = dtype->specials == SPECIALS_IEEE,
                            .has_minus_zero = dtype->specials != SPECIALS_MINUS_NAN};
    if (dtype->size == sizeof(float) || dtype == dtype_of(DTYPE_BFLOAT16)) {
        type.mantissa = 8 * dtype->size - 9;
        type.bias = 127;
    }
    if (type.has_infinity) {
        type.largest = type.sign - (INT64_C(1) << type.mantissa) - 1;
        type.nan = type.sign - (INT64_C(1) << (type.mantissa - 1));
    } else {
        type.nan = type.has_minus_zero ? type.sign - 1 : type.sign;
        type.largest = type.nan - 1;
    }
    return type;
}

double narrow_flush_limit(const struct dtype *dtype)
{
    if (dtype->size == sizeof(double))
        return 0;
    struct encoding type = encoding_of(dtype);
    return ldexp(1, -type.bias - type.mantissa);
}

static inline int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline int64_t choose(bool condition, int64_t yes, int64_t no)
{
    return no ^ ((yes ^ no) & -(int64_t)condition);
}

/* Without branches, so that it vectorises. Returns whether all of them fit. */
VECTORISED static bool encode(struct encoding type, const double *restrict values, size_t count,
                              uint32_t *restrict codes)
{
    int dropped = DOUBLE_MANTISSA - type.mantissa;
    uint64_t below_half = (UINT64_C(1) << (dropped - 1)) - 1;
    int64_t exponent_shift = (int64_t)(DOUBLE_BIAS - type.bias) << type.mantissa;
    int64_t least_normal = bits_of(ldexp(1, 1 - type.bias));
    /* Its last bit is worth the least subnormal, so adding it makes the processor round to that. */
    double anchor = ldexp(1, dropped + 1 - type.bias);
    int64_t fitting_infinity = type.has_infinity ? DOUBLE_INFINITY : -1;
    int64_t least_signed = type.has_minus_zero ? 0 : 1;
    int64_t overflowed = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t magnitude = bits_of(fabs(values[i]));
        uint64_t odd = (uint64_t)magnitude >> dropped & 1;
        int64_t normal =
            (int64_t)(((uint64_t)magnitude + below_half + odd) >> dropped) - exponent_shift;
        int64_t subnormal = bits_of(fabs(values[i]) + anchor) - bits_of(anchor);
        int64_t code = choose(magnitude < least_normal, subnormal, normal);
        code = choose(code > type.largest, type.largest + 1, code);
        overflowed |= choose(magnitude > DOUBLE_INFINITY, 0,
                             choose(magnitude == fitting_infinity, 0, code > type.largest));
        code = choose(magnitude > DOUBLE_INFINITY, type.nan, code);
        int64_t sign = choose(bits_of(values[i]) < 0, type.sign, 0);
        codes[i] = (uint32_t)(code | choose(code >= least_signed, sign, 0));
    }
    return !overflowed;
}

VECTORISED static void pack(const uint32_t *restrict codes, size_t count, size_t size,
                            char *restrict out)
{
    if (size == sizeof *codes)
        memcpy(out, codes, count * size);
    for (size_t i = 0; size == sizeof(uint16_t) && i < count; i++)
        memcpy(out + i * sizeof(uint16_t), &(uint16_t){(uint16_t)codes[i]}, sizeof(uint16_t));
    for (size_t i = 0; size == 1 && i < count; i++)
        out[i] = (char)codes[i];
}

/* The processor rounds these itself. Returns whether all of them are finite. */
VECTORISED static bool narrow_to_float32(const double *restrict values, size_t count,
                                         char *restrict out)
{
    int is_any_special = 0;
    for (size_t i = 0; i < count; i++) {
        float value = (float)values[i];
        is_any_special |= !(fabsf(value) <= FLT_MAX);
        memcpy(out + i * sizeof value, &value, sizeof value);
    }
    return !is_any_special;
}

size_t narrow_doubles(const struct dtype *dtype, const double *values, size_t count, void *out)
{
    if (dtype->size == sizeof *values) {
        memcpy(out, values, count * sizeof *values);
        return count;
    }
    if (dtype->size == sizeof(float) && narrow_to_float32(values, count, out))
        return count;
    struct encoding type = encoding_of(dtype);
    uint32_t codes[CODES_PER_STEP];
    for (size_t at = 0; at < count; at += CODES_PER_STEP) {
        size_t step = MIN(count - at, CODES_PER_STEP);
        if (!encode(type, values + at, step, codes)) {
            while (encode(type, values + at, 1, codes))
                at++;
            return at;
        }
        pack(codes, step, dtype->size, (char *)out + at * dtype->size);
    }
    return count;
}
