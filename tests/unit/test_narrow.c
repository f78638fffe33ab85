/* Rounding to each small float type, at every value that it has and halfway between any two. */
#include "support/check.h"
#include "tensor/narrow.h"
#include "tensor/widen.h"

#include <math.h>

#define TOO_LARGE UINT32_MAX

static double value_of(const struct dtype *dtype, uint32_t code)
{
    double value;
    widen_to_doubles(dtype, &code, 1, &value);
    return value;
}

static uint32_t code_of(const struct dtype *dtype, double value)
{
    uint32_t code = 0;
    return narrow_doubles(dtype, &value, 1, &code) == 1 ? code : TOO_LARGE;
}

static void check_type(const struct dtype *dtype, uint32_t stride)
{
    uint32_t sign = 1U << (8 * dtype->size - 1);
    for (uint32_t code = 0; code < sign && isfinite(value_of(dtype, code)); code += stride) {
        double value = value_of(dtype, code);
        bool is_largest = code + 1 == sign || !isfinite(value_of(dtype, code + 1));
        double step =
            is_largest ? value - value_of(dtype, code - 1) : value_of(dtype, code + 1) - value;
        uint32_t next = is_largest ? TOO_LARGE : code + 1;
        bool lacks_sign = !code && dtype->specials == SPECIALS_MINUS_NAN;
        assert_int_equal(code_of(dtype, value), code);
        assert_int_equal(code_of(dtype, -value), lacks_sign ? 0 : code | sign);
        assert_int_equal(code_of(dtype, nextafter(value + step / 2, 0)), code);
        assert_int_equal(code_of(dtype, value + step / 2), code % 2 ? next : code);
        assert_int_equal(code_of(dtype, nextafter(value + step / 2, INFINITY)), next);
    }
    assert_true(isnan(value_of(dtype, code_of(dtype, NAN))));
    assert_true(isnan(value_of(dtype, code_of(dtype, -NAN))));
    assert_int_equal(code_of(dtype, 1e300), TOO_LARGE);
    assert_int_equal(code_of(dtype, 1e-310), 0);
    if (dtype->specials == SPECIALS_IEEE)
        assert_true(value_of(dtype, code_of(dtype, -INFINITY)) == -INFINITY);
    else
        assert_int_equal(code_of(dtype, -INFINITY), TOO_LARGE);
}

static void every_type_rounds_to_nearest_even(void **state)
{
    size_t checked = 0;
    for (uint32_t id = 0; id < DTYPE_COUNT; id++) {
        const struct dtype *dtype = dtype_of(id);
        if (can_narrow_to(dtype) && dtype->size < sizeof(double)) {
            check_type(dtype, dtype->size == sizeof(float) ? 65537 : 1);
            checked++;
        }
    }
    assert_int_equal(checked, 8);
}

static void the_first_value_that_overflows_is_found(void **state)
{
    static double values[5000];
    static uint16_t halves[COUNT_OF(values)];
    values[3001] = values[4000] = 65520;
    assert_int_equal(narrow_doubles(dtype_of(DTYPE_FLOAT16), values, COUNT_OF(values), halves),
                     3001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_rounds_to_nearest_even),
        cmocka_unit_test(the_first_value_that_overflows_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
