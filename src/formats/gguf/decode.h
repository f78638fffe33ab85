/* Turns ggml's blocks into the float32 values that they stand for.
 *
 * A block is a small integer code for each value, and a scale for each run of codes. Every decoder
 * unpacks the codes and then scales them, rounding where ggml does, so that the bits are ggml's. */
#pragma once

#include "tensor/widen.h"

/* The blocks are little-endian. */
void decode_blocks(uint32_t dtype, const uint8_t *blocks, size_t count, float *out);

/* One block of a type whose codes are points on a grid: IQ1, IQ2 or IQ3. */
void decode_grid_block(uint32_t dtype, const void *block, float *out);

/* Within its caller a loop has a fixed length, and is compiled for the caller's instructions. */
#define INLINED static inline __attribute__((always_inline))

INLINED uint16_t uint16_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

INLINED float half_at(const uint8_t *bytes)
{
    return decode_float16(uint16_at(bytes));
}

/* Takes `count` fields of `width` bits out of bytes. Of each `run` bytes, the lowest field of every
 * byte comes first, then the next field of every byte, and so on. */
INLINED void unpack(int8_t *restrict fields, size_t count, const uint8_t *restrict bytes,
                    unsigned width, size_t run)
{
    for (size_t start = 0; start < count * width / 8; start += run)
        for (unsigned shift = 0; shift < 8; shift += width, fields += run)
            for (size_t i = 0; i < run; i++)
                fields[i] = (int8_t)(bytes[start + i] >> shift & ((1 << width) - 1));
}

INLINED void scale_codes(float *restrict out, const int8_t *restrict codes, size_t count,
                         float scale)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        out[i] = scale * (float)codes[i];
}
