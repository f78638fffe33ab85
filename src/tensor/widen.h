/* Exact conversions of stored elements to types that other programs, and this one, can work with.
 */
#pragma once

#include "tensor/dtype.h"

#include <string.h>

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Without branches, so that loops over it vectorise. */
static inline float decode_float16(uint16_t half)
{
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t normal = (magnitude << 13) + ((127U - 15) << 23);
    uint32_t special = normal | 0x7F800000U;
    float small = (float)(int32_t)magnitude * 0x1p-24F;
    uint32_t subnormal;
    memcpy(&subnormal, &small, sizeof subnormal);
    uint32_t is_small = -(uint32_t)(magnitude < 0x400);
    uint32_t bits = (subnormal & is_small) | ((magnitude >= 0x7C00 ? special : normal) & ~is_small);
    return float_from_bits(bits | (uint32_t)(half & 0x8000U) << 16);
}

/* Whether NumPy lacks the type, so that .npy files hold a wider one. */
bool npy_is_widened(const struct dtype *dtype);

/* The size of a fixed-size element in an .npy file. */
size_t npy_element_size(const struct dtype *dtype);

/* For types where npy_is_widened. No pointer here needs to be aligned. */
void widen_to_npy(const struct dtype *dtype, const void *stored, size_t count, void *out);

/* For real numbers and bools, and for the parts of complex numbers, of which `count` is the number.
 * Exact except for 64-bit integers. */
void widen_to_doubles(const struct dtype *dtype, const void *stored, size_t count, double *out);

/* One integer or bool. */
__int128 widen_integer(const struct dtype *dtype, const void *stored);
