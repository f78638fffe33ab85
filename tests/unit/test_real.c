#include "base/real.h"

#include "support/check.h"
#include "support/random.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

static void check_against_printf(float value, int digits)
{
    /* What follows the field shows a write past its width. */
    char actual[32] = "";
    char expected[32] = "";
    float_scientific(actual, value, digits);
    snprintf(expected, sizeof expected, "%*.*e", (int)SCIENTIFIC_WIDTH(digits), digits - 1,
             isnan(value) ? NAN : value);
    require(memcmp(actual, expected, sizeof actual) == 0, "%a gives \"%s\", not \"%s\"", value,
            actual, expected);
    if (digits == FLT_DECIMAL_DIG && !isnan(value))
        require(strtof(actual, NULL) == value, "%s does not read back as %a", actual, value);
}

static void check_with_neighbours(float value)
{
    const float values[] = {nextafterf(value, 0), value, nextafterf(value, INFINITY)};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        for (int digits = 2; digits <= 9; digits++) {
            check_against_printf(values[i], digits);
            check_against_printf(-values[i], digits);
        }
    }
}

static float random_float(void)
{
    float value;
    random_fill(&value, sizeof value);
    return value;
}

static void scientific_matches_printf_at_the_edges(void **state)
{
    const float edges[] = {0,    FLT_TRUE_MIN, FLT_MIN, FLT_MAX,  INFINITY,    NAN,
                           0.1F, 1.03125F,     100005,  99999.5F, 1.00390625F, 1048576.125F};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        check_with_neighbours(edges[i]);
    for (int power = -149; power <= 127; power++)
        check_with_neighbours(ldexpf(1, power));
    for (int power = -45; power <= 38; power++) {
        check_with_neighbours((float)pow(10, power));
        check_with_neighbours((float)(0.999995 * pow(10, power))); /* carries at five digits */
    }
}

static void scientific_matches_printf_on_any_float(void **state)
{
    for (int round = 0; round < 300000; round++) {
        float value = random_float();
        check_against_printf(value, 5);
        check_against_printf(value, 9);
    }
}

/* Their few bits make many exact ties. */
static void five_digits_identify_every_float16(void **state)
{
    for (int exponent = -24; exponent <= 5; exponent++) {
        for (int mantissa = exponent == -24 ? 0 : 1024; mantissa < 2048; mantissa++) {
            float value = ldexpf((float)mantissa, exponent);
            char text[32] = "";
            check_against_printf(value, 5);
            check_against_printf(value, 9);
            float_scientific(text, value, 5);
            assert_int_equal(lround(ldexp(strtod(text, NULL), -exponent)), mantissa);
        }
    }
}

static void shortest_forms_are_short(void **state)
{
    assert_string_equal(float_shortest(0.1F).text, "0.1");
    assert_string_equal(float_shortest(-0.0F).text, "-0");
    assert_string_equal(float_shortest(-NAN).text, "nan");
    assert_string_equal(double_shortest(0.1 + 0.2).text, "0.30000000000000004");
    assert_string_equal(double_shortest(-INFINITY).text, "-inf");
}

static void shortest_forms_read_back(void **state)
{
    for (int round = 0; round < 20000; round++) {
        float narrow = random_float();
        double wide;
        random_fill(&wide, sizeof wide);
        require(isnan(narrow) || strtof(float_shortest(narrow).text, NULL) == narrow, "%a", narrow);
        require(isnan(wide) || strtod(double_shortest(wide).text, NULL) == wide, "%a", wide);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scientific_matches_printf_at_the_edges),
        SEEDED_TEST(scientific_matches_printf_on_any_float),
        cmocka_unit_test(five_digits_identify_every_float16),
        cmocka_unit_test(shortest_forms_are_short),
        SEEDED_TEST(shortest_forms_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
