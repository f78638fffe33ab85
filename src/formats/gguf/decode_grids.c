/* The types that keep eight values, or four, as the number of a point on a grid. Each block has 32
 * octets of values. IQ2 and IQ3 add a sign to each value, and IQ1 shifts a whole octet. */
#include "formats/gguf/decode.h"

#define OCTETS 32

struct grid {
    int8_t levels[8];
    const uint16_t *points; /* the number of a level for each coordinate, the first lowest */
};

#include "formats/gguf/grids.inc"

static uint32_t uint32_at(const uint8_t *bytes)
{
    return uint16_at(bytes) | (uint32_t)uint16_at(bytes + 2) << 16;
}

/* The n-th field of that width, counted from the lowest bits of the first byte. */
static unsigned field_at(const uint8_t *bytes, size_t n, unsigned width)
{
    return bytes[n * width / 8] >> n * width % 8 & ((1U << width) - 1);
}

/* Only seven signs are stored. The eighth makes the number of minuses even. */
static unsigned complete_signs(uint32_t bits)
{
    unsigned seven = bits & 127;
    return seven | (unsigned)__builtin_parity(seven) << 7;
}

static float odd_multiple(float scale, unsigned n)
{
    return scale * (float)(2 * n + 1);
}

INLINED void put_signed_point(float *out, const struct grid *grid, unsigned coordinates,
                              unsigned number, unsigned signs, float scale)
{
    unsigned width = 16 / coordinates;
    for (unsigned i = 0; i < coordinates; i++) {
        int8_t level = grid->levels[grid->points[number] >> i * width & ((1U << width) - 1)];
        int sign = 1 - 2 * (int)(signs >> i & 1);
        out[i] = scale * (float)(sign * level);
    }
}

static void put_shifted_point(float *out, unsigned number, bool shifts_down, float scale)
{
    float shift = shifts_down ? -0.125F : 0.125F;
    for (unsigned i = 0; i < 8; i++)
        out[i] = scale * ((float)iq1_s_grid.levels[iq1_s_grid.points[number] >> 2 * i & 3] + shift);
}

struct iq1_s {
    uint8_t scale[2], points[OCTETS];
    uint8_t runs[8][2]; /* 3 more bits for each of four points, 3 of scale, and the shift */
};

static void decode_iq1_s(const struct iq1_s *block, float *out)
{
    float scale = half_at(block->scale);
    for (size_t n = 0; n < OCTETS; n++) {
        unsigned run = uint16_at(block->runs[n / 4]);
        unsigned point = block->points[n] | (run >> 3 * (n % 4) & 7) << 8;
        put_shifted_point(out + 8 * n, point, run >> 15, odd_multiple(scale, run >> 12 & 7));
    }
}

struct iq1_m {
    uint8_t points[OCTETS];
    uint8_t high[OCTETS / 2]; /* for each point, 3 more bits and the shift */
    uint8_t scales[4][2];     /* 3 bits for each of four runs, and 4 of the block's scale */
};

static void decode_iq1_m(const struct iq1_m *block, float *out)
{
    unsigned half = 0;
    for (unsigned i = 0; i < 4; i++)
        half |= (unsigned)uint16_at(block->scales[i]) >> 12 << 4 * i;
    float scale = decode_float16((uint16_t)half);
    for (size_t n = 0; n < OCTETS; n++) {
        unsigned high = field_at(block->high, n, 4);
        unsigned multiple = uint16_at(block->scales[n / 8]) >> 3 * (n / 2 % 4) & 7;
        put_shifted_point(out + 8 * n, block->points[n] | (high & 7) << 8, high >> 3,
                          odd_multiple(scale, multiple));
    }
}

struct iq2_xxs {
    uint8_t scale[2];
    struct {
        uint8_t points[4];
        uint8_t signs[4]; /* 7 bits for each of four octets, and 4 of scale */
    } runs[8];
};

static void decode_iq2_xxs(const struct iq2_xxs *block, float *out)
{
    float scale = half_at(block->scale) / 8;
    for (size_t n = 0; n < OCTETS; n++) {
        uint32_t signs = uint32_at(block->runs[n / 4].signs);
        put_signed_point(out + 8 * n, &iq2_xxs_grid, 8, block->runs[n / 4].points[n % 4],
                         complete_signs(signs >> 7 * (n % 4)), odd_multiple(scale, signs >> 28));
    }
}

struct iq2_xs {
    uint8_t scale[2];
    uint8_t octets[OCTETS][2]; /* 9 bits of point, and 7 of signs */
    uint8_t scales[8];
};

static void decode_iq2_xs(const struct iq2_xs *block, float *out)
{
    float scale = half_at(block->scale) / 8;
    for (size_t n = 0; n < OCTETS; n++) {
        unsigned octet = uint16_at(block->octets[n]);
        put_signed_point(out + 8 * n, &iq2_xs_grid, 8, octet & 511, complete_signs(octet >> 9),
                         odd_multiple(scale, field_at(block->scales, n / 2, 4)));
    }
}

struct iq2_s {
    uint8_t scale[2], points[OCTETS], signs[OCTETS], high[8], scales[8];
};

static void decode_iq2_s(const struct iq2_s *block, float *out)
{
    float scale = half_at(block->scale) / 8;
    for (size_t n = 0; n < OCTETS; n++) {
        unsigned point = block->points[n] | field_at(block->high, n, 2) << 8;
        put_signed_point(out + 8 * n, &iq2_s_grid, 8, point, block->signs[n],
                         odd_multiple(scale, field_at(block->scales, n / 2, 4)));
    }
}

struct iq3_xxs {
    uint8_t scale[2], points[2 * OCTETS];
    uint8_t signs[8][4]; /* 7 bits for each of four octets, and 4 of scale */
};

static void decode_iq3_xxs(const struct iq3_xxs *block, float *out)
{
    float scale = half_at(block->scale) / 4;
    for (size_t n = 0; n < COUNT_OF(block->points); n++) {
        uint32_t run = uint32_at(block->signs[n / 8]);
        unsigned signs = complete_signs(run >> 7 * (n / 2 % 4)) >> 4 * (n % 2);
        put_signed_point(out + 4 * n, &iq3_xxs_grid, 4, block->points[n], signs,
                         odd_multiple(scale, run >> 28));
    }
}

struct iq3_s {
    uint8_t scale[2], points[2 * OCTETS], high[8], signs[OCTETS], scales[4];
};

static void decode_iq3_s(const struct iq3_s *block, float *out)
{
    float scale = half_at(block->scale);
    for (size_t n = 0; n < COUNT_OF(block->points); n++) {
        unsigned point = block->points[n] | field_at(block->high, n, 1) << 8;
        put_signed_point(out + 4 * n, &iq3_s_grid, 4, point, field_at(block->signs, n, 4),
                         odd_multiple(scale, field_at(block->scales, n / 8, 4)));
    }
}

void decode_grid_block(uint32_t dtype, const void *block, float *out)
{
    /* clang-format off */
    switch (dtype) {
    case DTYPE_IQ1_S:   decode_iq1_s(block, out);   break;
    case DTYPE_IQ1_M:   decode_iq1_m(block, out);   break;
    case DTYPE_IQ2_XXS: decode_iq2_xxs(block, out); break;
    case DTYPE_IQ2_XS:  decode_iq2_xs(block, out);  break;
    case DTYPE_IQ2_S:   decode_iq2_s(block, out);   break;
    case DTYPE_IQ3_XXS: decode_iq3_xxs(block, out); break;
    default:            decode_iq3_s(block, out);
    }
    /* clang-format on */
}
