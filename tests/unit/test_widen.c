#include "tensor/widen.h"

#include "support/check.h"

#include <math.h>

#define PATTERNS 65536

static const struct dtype *type_called(const char *name)
{
    assert_int_not_equal(dtype_named(name), DTYPE_INVALID);
    return dtype_of(dtype_named(name));
}

static bool is_same(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static double widened(const char *name, uint64_t stored)
{
    double value;
    widen_to_doubles(type_called(name), &stored, 1, &value);
    return value;
}

/* A 16-bit IEEE float, by the book. */
static double decode(unsigned pattern, int mantissa_bits)
{
    unsigned top = (1U << (15 - mantissa_bits)) - 1;
    unsigned exponent = pattern >> mantissa_bits & top;
    double fraction = ldexp(pattern & ((1U << mantissa_bits) - 1), -mantissa_bits);
    double value = ldexp(fraction + (exponent != 0), (int)MAX(exponent, 1) - (int)(top / 2));
    if (exponent == top)
        value = fraction == 0 ? INFINITY : NAN;
    return pattern >> 15 ? -value : value;
}

/* At an odd address, as in a shard. */
static const char *every_pattern(void)
{
    _Alignas(16) static char stored[1 + 2 * PATTERNS];
    for (size_t pattern = 0; pattern < PATTERNS; pattern++)
        memcpy(stored + 1 + 2 * pattern, &pattern, 2);
    return stored + 1;
}

static void every_16_bit_float_becomes_its_double(void **state)
{
    static double half[PATTERNS];
    static double brain[PATTERNS];
    widen_to_doubles(dtype_of(DTYPE_FLOAT16), every_pattern(), PATTERNS, half);
    widen_to_doubles(dtype_of(DTYPE_BFLOAT16), every_pattern(), PATTERNS, brain);
    for (unsigned pattern = 0; pattern < PATTERNS; pattern++) {
        require(is_same(half[pattern], decode(pattern, 10)), "float16 %04x", pattern);
        require(is_same(brain[pattern], decode(pattern, 7)), "bfloat16 %04x", pattern);
    }
}

static void bfloat16_keeps_its_bits_in_npy_at_any_count(void **state)
{
    const char *stored = every_pattern() + 2 * (size_t)0x7F70; /* across infinity, into NaNs */
    for (size_t count = 0; count < 70; count++) {
        char out[1 + 4 * 70] = {0};
        widen_to_npy(dtype_of(DTYPE_BFLOAT16), stored, count, out + 1);
        for (size_t i = 0; i < 70; i++) {
            uint32_t bits;
            memcpy(&bits, out + 1 + 4 * i, sizeof bits);
            assert_int_equal(bits, i < count ? (0x7F70 + i) << 16 : 0);
        }
    }
}

static void float8_types_have_their_published_ranges(void **state)
{
    const struct {
        const char *name;
        uint8_t one;
        double smallest;
        double largest;
        int nans;
        int infinities;
    } types[] = {
        {"float8_e5m2", 0x3C, 0x1p-16, 57344, 6, 2},
        {"float8_e4m3fn", 0x38, 0x1p-9, 448, 2, 0},
        {"float8_e4m3fnuz", 0x40, 0x1p-10, 240, 1, 0},
        {"float8_e4m3b11fnuz", 0x58, 0x1p-13, 30, 1, 0},
        {"float8_e5m2fnuz", 0x40, 0x1p-17, 57344, 1, 0},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        int nans = 0;
        int infinities = 0;
        double largest = 0;
        for (unsigned byte = 0; byte < 256; byte++) {
            double value = widened(types[i].name, byte);
            float in_npy;
            widen_to_npy(type_called(types[i].name), &byte, 1, &in_npy);
            assert_true(is_same(in_npy, value));
            nans += isnan(value) != 0;
            infinities += isinf(value) != 0;
            largest = isfinite(value) ? MAX(largest, value) : largest;
        }
        assert_true(widened(types[i].name, types[i].one) == 1);
        assert_true(widened(types[i].name, types[i].one | 0x80U) == -1);
        assert_true(widened(types[i].name, 1) == types[i].smallest);
        assert_true(largest == types[i].largest);
        assert_int_equal(nans, types[i].nans);
        assert_int_equal(infinities, types[i].infinities);
    }
}

static void narrow_integers_ignore_the_rest_of_their_byte(void **state)
{
    const uint8_t stored[] = {0x0F, 0xFF, 0x08, 0xA7};
    int8_t out[4];
    widen_to_npy(type_called("int4"), stored, 4, out);
    assert_memory_equal(out, ((int8_t[]){-1, -1, -8, 7}), 4);
    widen_to_npy(type_called("uint4"), stored, 4, out);
    assert_memory_equal(out, ((int8_t[]){15, 15, 8, 7}), 4);
    widen_to_npy(type_called("int2"), stored, 4, out);
    assert_memory_equal(out, ((int8_t[]){-1, -1, 0, -1}), 4);
}

static void integers_keep_their_sign_and_width(void **state)
{
    const uint64_t ones = UINT64_MAX;
    const struct {
        const char *name;
        __int128 value;
    } types[] = {
        {"int4", -1},    {"int8", -1},      {"int16", -1},          {"int32", -1},
        {"int64", -1},   {"qint8", -1},     {"qint32", -1},         {"uint4", 15},
        {"uint8", 255},  {"uint16", 65535}, {"uint32", UINT32_MAX}, {"uint64", UINT64_MAX},
        {"quint8", 255},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const char *name = types[i].name;
        require(widen_integer(type_called(name), &ones) == types[i].value, "%s", name);
        require(widened(name, ones) == (double)types[i].value, "%s", name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_16_bit_float_becomes_its_double),
        cmocka_unit_test(bfloat16_keeps_its_bits_in_npy_at_any_count),
        cmocka_unit_test(float8_types_have_their_published_ranges),
        cmocka_unit_test(narrow_integers_ignore_the_rest_of_their_byte),
        cmocka_unit_test(integers_keep_their_sign_and_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
