#include "formats/gguf/decode.h"

#include <math.h>

/* What the sixteen codes of IQ4 stand for. */
static const int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};

/* Twice each four-bit float, so the scales that go with these are halved. */
static const int8_t fp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

INLINED void add_high_bits(int8_t *restrict codes, const int8_t *restrict high, size_t count,
                           unsigned shift)
{
    for (size_t i = 0; i < count; i++)
        codes[i] = (int8_t)(codes[i] | high[i] << shift);
}

INLINED void subtract(int8_t *codes, size_t count, int zero)
{
    for (size_t i = 0; i < count; i++)
        codes[i] = (int8_t)(codes[i] - zero);
}

INLINED void scale_and_shift(float *restrict out, const int8_t *restrict codes, size_t count,
                             float scale, float shift)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++)
        out[i] = scale * (float)codes[i] + shift;
}

/* For sixteen runs of sixteen codes. */
INLINED void scale_runs(float *out, const int8_t *codes, const int8_t *scales, float scale)
{
    for (size_t run = 0; run < 16; run++)
        scale_codes(out + 16 * run, codes + 16 * run, 16, scale * (float)scales[run]);
}

/* The low halves of the bytes give the first half of the values. */
INLINED void look_up_nibbles(float *restrict out, size_t count, const uint8_t *restrict bytes,
                             const int8_t *levels, float scale)
{
    float values[16];
    scale_codes(values, levels, 16, scale);
    for (size_t i = 0; i < count / 2; i++) {
        out[i] = values[bytes[i] & 15];
        out[count / 2 + i] = values[bytes[i] >> 4];
    }
}

/* Blocks of 32 values */

struct q4_0 {
    uint8_t scale[2], codes[16];
};

INLINED void decode_q4_0(const struct q4_0 *block, float *out)
{
    int8_t codes[32];
    unpack(codes, 32, block->codes, 4, 16);
    subtract(codes, 32, 8);
    scale_codes(out, codes, 32, half_at(block->scale));
}

struct q4_1 {
    uint8_t scale[2], least[2], codes[16];
};

INLINED void decode_q4_1(const struct q4_1 *block, float *out)
{
    int8_t codes[32];
    unpack(codes, 32, block->codes, 4, 16);
    scale_and_shift(out, codes, 32, half_at(block->scale), half_at(block->least));
}

struct five_bits {
    uint8_t high[4], low[16];
};

INLINED void unpack_five_bits(int8_t *codes, const struct five_bits *packed)
{
    uint32_t high;
    memcpy(&high, packed->high, sizeof high);
    unpack(codes, 32, packed->low, 4, 16);
    for (unsigned i = 0; i < 32; i++)
        codes[i] = (int8_t)(codes[i] | (high >> i & 1) << 4);
}

struct q5_0 {
    uint8_t scale[2];
    struct five_bits codes;
};

INLINED void decode_q5_0(const struct q5_0 *block, float *out)
{
    int8_t codes[32];
    unpack_five_bits(codes, &block->codes);
    subtract(codes, 32, 16);
    scale_codes(out, codes, 32, half_at(block->scale));
}

struct q5_1 {
    uint8_t scale[2], least[2];
    struct five_bits codes;
};

INLINED void decode_q5_1(const struct q5_1 *block, float *out)
{
    int8_t codes[32];
    unpack_five_bits(codes, &block->codes);
    scale_and_shift(out, codes, 32, half_at(block->scale), half_at(block->least));
}

struct q8_0 {
    uint8_t scale[2];
    int8_t codes[32];
};

INLINED void decode_q8_0(const struct q8_0 *block, float *out)
{
    scale_codes(out, block->codes, 32, half_at(block->scale));
}

INLINED void decode_iq4_nl(const struct q4_0 *block, float *out)
{
    look_up_nibbles(out, 32, block->codes, iq4_levels, half_at(block->scale));
}

struct mxfp4 {
    uint8_t exponent, codes[16];
};

INLINED void decode_mxfp4(const struct mxfp4 *block, float *out)
{
    look_up_nibbles(out, 32, block->codes, fp4_levels, ldexpf(0.5F, block->exponent - 127));
}

/* Blocks of 64 and of 128 values */

struct nvfp4 {
    uint8_t scales[4], codes[4][8];
};

/* A float8_e4m3fn whose sign is ignored. ggml takes its positive NaN for zero. */
INLINED float nvfp4_scale(uint8_t byte)
{
    int exponent = byte >> 3 & 15;
    int mantissa = byte & 7;
    if (byte == 0x7F)
        return 0;
    return exponent ? ldexpf((float)(8 + mantissa), exponent - 10) : ldexpf((float)mantissa, -9);
}

INLINED void decode_nvfp4(const struct nvfp4 *block, float *out)
{
    for (size_t run = 0; run < 4; run++)
        look_up_nibbles(out + 16 * run, 16, block->codes[run], fp4_levels,
                        nvfp4_scale(block->scales[run]) / 2);
}

struct q1_0 {
    uint8_t scale[2], signs[16];
};

INLINED void decode_q1_0(const struct q1_0 *block, float *out)
{
    float scale = half_at(block->scale);
    for (size_t i = 0; i < 128; i++)
        out[i] = block->signs[i / 8] >> i % 8 & 1 ? scale : -scale;
}

/* Blocks of 256 values, in which each run has a small integer that multiplies the block's scale */

struct q2_k {
    uint8_t runs[16]; /* the scale in the low half, and the offset in the high half */
    uint8_t codes[64], scale[2], offset[2];
};

INLINED void decode_q2_k(const struct q2_k *block, float *out)
{
    int8_t codes[256];
    float scale = half_at(block->scale);
    float offset = half_at(block->offset);
    unpack(codes, 256, block->codes, 2, 32);
    for (size_t run = 0; run < 16; run++)
        scale_and_shift(out + 16 * run, codes + 16 * run, 16,
                        scale * (float)(block->runs[run] & 15),
                        -(offset * (float)(block->runs[run] >> 4)));
}

struct q3_k {
    uint8_t high[32], low[64], low_scales[8], high_scales[4], scale[2];
};

INLINED void decode_q3_k(const struct q3_k *block, float *out)
{
    int8_t codes[256];
    int8_t scales[16];
    int8_t high[256];
    unpack(codes, 256, block->low, 2, 32);
    unpack(high, 256, block->high, 1, 32);
    add_high_bits(codes, high, 256, 2);
    subtract(codes, 256, 4);
    unpack(scales, 16, block->low_scales, 4, 8);
    unpack(high, 16, block->high_scales, 2, 4);
    add_high_bits(scales, high, 16, 4);
    subtract(scales, 16, 32);
    scale_runs(out, codes, scales, half_at(block->scale));
}

/* Each of eight runs has six bits of scale and six of offset. Those of the last four runs have
 * their low bits in `rest`, and their high bits above those of the first four. */
struct scales_and_offsets {
    uint8_t scale[2], offset[2], scales[4], offsets[4], rest[4];
};

INLINED void scale_and_offset_runs(float *out, const int8_t *codes,
                                   const struct scales_and_offsets *head)
{
    float scale = half_at(head->scale);
    float offset = half_at(head->offset);
    for (size_t run = 0; run < 4; run++) {
        int late_scale = (head->rest[run] & 15) | head->scales[run] >> 6 << 4;
        int late_offset = head->rest[run] >> 4 | head->offsets[run] >> 6 << 4;
        size_t early = 32 * run;
        size_t late = 128 + early;
        scale_and_shift(out + early, codes + early, 32, scale * (float)(head->scales[run] & 63),
                        -(offset * (float)(head->offsets[run] & 63)));
        scale_and_shift(out + late, codes + late, 32, scale * (float)late_scale,
                        -(offset * (float)late_offset));
    }
}

struct q4_k {
    struct scales_and_offsets head;
    uint8_t codes[128];
};

INLINED void decode_q4_k(const struct q4_k *block, float *out)
{
    int8_t codes[256];
    unpack(codes, 256, block->codes, 4, 32);
    scale_and_offset_runs(out, codes, &block->head);
}

struct q5_k {
    struct scales_and_offsets head;
    uint8_t high[32], low[128];
};

INLINED void decode_q5_k(const struct q5_k *block, float *out)
{
    int8_t codes[256];
    int8_t high[256];
    unpack(codes, 256, block->low, 4, 32);
    unpack(high, 256, block->high, 1, 32);
    add_high_bits(codes, high, 256, 4);
    scale_and_offset_runs(out, codes, &block->head);
}

struct q6_k {
    uint8_t low[128], high[64];
    int8_t scales[16];
    uint8_t scale[2];
};

INLINED void decode_q6_k(const struct q6_k *block, float *out)
{
    int8_t codes[256];
    int8_t high[256];
    unpack(codes, 256, block->low, 4, 64);
    unpack(high, 256, block->high, 2, 32);
    add_high_bits(codes, high, 256, 4);
    subtract(codes, 256, 32);
    scale_runs(out, codes, block->scales, half_at(block->scale));
}

struct iq4_xs {
    uint8_t scale[2], high_scales[2], low_scales[4], codes[8][16];
};

INLINED void decode_iq4_xs(const struct iq4_xs *block, float *out)
{
    int8_t scales[8];
    int8_t high[8];
    float scale = half_at(block->scale);
    unpack(scales, 8, block->low_scales, 4, 1);
    unpack(high, 8, block->high_scales, 2, 1);
    add_high_bits(scales, high, 8, 4);
    subtract(scales, 8, 32);
    for (size_t run = 0; run < 8; run++)
        look_up_nibbles(out + 32 * run, 32, block->codes[run], iq4_levels,
                        scale * (float)scales[run]);
}

/* Blocks of 256 values that are -1, 0 or 1 times the scale */

/* A byte is a fraction in base 3. The first digit of every byte comes first. */
INLINED void unpack_trits(int8_t *restrict codes, const uint8_t *restrict bytes, size_t size,
                          size_t digits)
{
    for (size_t digit = 0, power = 1; digit < digits; digit++, power *= 3)
        for (size_t i = 0; i < size; i++)
            codes[digit * size + i] = (int8_t)((uint8_t)(bytes[i] * power) * 3 >> 8);
}

struct tq1_0 {
    uint8_t first[32], middle[16], last[4], scale[2];
};

INLINED void decode_tq1_0(const struct tq1_0 *block, float *out)
{
    int8_t codes[256];
    unpack_trits(codes, block->first, 32, 5);
    unpack_trits(codes + 160, block->middle, 16, 5);
    unpack_trits(codes + 240, block->last, 4, 4);
    subtract(codes, 256, 1);
    scale_codes(out, codes, 256, half_at(block->scale));
}

struct tq2_0 {
    uint8_t codes[64], scale[2];
};

INLINED void decode_tq2_0(const struct tq2_0 *block, float *out)
{
    int8_t codes[256];
    unpack(codes, 256, block->codes, 2, 32);
    subtract(codes, 256, 1);
    scale_codes(out, codes, 256, half_at(block->scale));
}

INLINED void decode_block(uint32_t dtype, const void *block, float *out)
{
    /* clang-format off */
    switch (dtype) {
    case DTYPE_Q4_0:   decode_q4_0(block, out);   break;
    case DTYPE_Q4_1:   decode_q4_1(block, out);   break;
    case DTYPE_Q5_0:   decode_q5_0(block, out);   break;
    case DTYPE_Q5_1:   decode_q5_1(block, out);   break;
    case DTYPE_Q8_0:   decode_q8_0(block, out);   break;
    case DTYPE_IQ4_NL: decode_iq4_nl(block, out); break;
    case DTYPE_MXFP4:  decode_mxfp4(block, out);  break;
    case DTYPE_NVFP4:  decode_nvfp4(block, out);  break;
    case DTYPE_Q1_0:   decode_q1_0(block, out);   break;
    case DTYPE_Q2_K:   decode_q2_k(block, out);   break;
    case DTYPE_Q3_K:   decode_q3_k(block, out);   break;
    case DTYPE_Q4_K:   decode_q4_k(block, out);   break;
    case DTYPE_Q5_K:   decode_q5_k(block, out);   break;
    case DTYPE_Q6_K:   decode_q6_k(block, out);   break;
    case DTYPE_IQ4_XS: decode_iq4_xs(block, out); break;
    case DTYPE_TQ1_0:  decode_tq1_0(block, out);  break;
    case DTYPE_TQ2_0:  decode_tq2_0(block, out);  break;
    default:           decode_grid_block(dtype, block, out);
    }
    /* clang-format on */
}

VECTORISED static void decode_each(uint32_t dtype, const uint8_t *restrict blocks, size_t count,
                                   float *restrict out)
{
    struct dtype_block block = dtype_of(dtype)->block;
    for (size_t i = 0; i < count; i++)
        decode_block(dtype, blocks + i * block.bytes, out + i * block.elements);
}

void decode_blocks(uint32_t dtype, const uint8_t *blocks, size_t count, float *out)
{
    decode_each(dtype, blocks, count, out);
}
