#include "base/real.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define LEAST_POWER (-46)
static double powers_of_ten[101]; /* from 1e-46, below any float, up to 1e54 */
static locale_t c_locale;

__attribute__((constructor)) static void prepare(void)
{
    c_locale = newlocale(LC_ALL_MASK, "C", NULL); /* static in the C library, so it cannot fail */
    for (int i = 0; i < (int)COUNT_OF(powers_of_ten); i++)
        powers_of_ten[i] = pow(10, i + LEAST_POWER);
}

struct real_text real_format(double value, char conversion, int precision)
{
    struct real_text real = {"nan"};
    if (!isnan(value)) {
        locale_t before = uselocale(c_locale);
        if (conversion == 'f')
            snprintf(real.text, sizeof real.text, "%.*f", precision, value);
        else
            snprintf(real.text, sizeof real.text, conversion == 'e' ? "%.*e" : "%.*g", precision,
                     value);
        uselocale(before);
    }
    return real;
}

double real_parse(struct real_text real)
{
    return strtod_l(real.text, NULL, c_locale);
}

struct real_text float_shortest(float value)
{
    for (int digits = FLT_DIG;; digits++) {
        struct real_text real = real_format(value, 'g', digits);
        if (digits == FLT_DECIMAL_DIG || (float)real_parse(real) == value)
            return real;
    }
}

struct real_text double_shortest(double value)
{
    for (int digits = DBL_DIG;; digits++) {
        struct real_text real = real_format(value, 'g', digits);
        if (digits == DBL_DECIMAL_DIG || real_parse(real) == value)
            return real;
    }
}

static double ten_to_the(int power)
{
    return powers_of_ten[power - LEAST_POWER];
}

static void print_slowly(char *out, float value, int digits)
{
    struct real_text real = real_format(value, 'e', digits - 1);
    size_t size = strlen(real.text);
    memset(out, ' ', SCIENTIFIC_WIDTH(digits) - size);
    memcpy(out + SCIENTIFIC_WIDTH(digits) - size, real.text, size);
}

/* The eight decimal digits of a number, each half split in parallel within one register. */
static uint64_t eight_digits(uint32_t number)
{
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000F000F000F000F;
    return (tens | (twos - tens * 10) << 8) + 0x3030303030303030;
}

void float_scientific(char *out, float value, int digits)
{
    if (!isfinite(value)) {
        print_slowly(out, value, digits);
        return;
    }
    double magnitude = fabs((double)value);
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    /* 1233 / 4096 is just under log10(2), so the guess is right or one short. */
    int exponent = value == 0 ? 0 : ((int)(bits >> 52) - 1023) * 1233 >> 12;
    exponent += magnitude >= ten_to_the(exponent + 1);

    /* A double has seven digits to spare, which decide the rounding unless it is nearly a tie. */
    double scaled = magnitude * ten_to_the(digits - 1 - exponent) + 0.5;
    uint32_t rounded = (uint32_t)scaled;
    double excess = scaled - rounded;
    if (excess < 1e-6 || excess > 1 - 1e-6 || scaled >= ten_to_the(digits)) {
        print_slowly(out, value, digits);
        return;
    }
    uint32_t nine_digits = rounded * (uint32_t)ten_to_the(9 - digits);
    uint64_t decimals = eight_digits(nine_digits % 100000000);
    out[0] = signbit(value) ? '-' : ' ';
    out[1] = (char)('0' + nine_digits / 100000000);
    out[2] = '.';
    if (digits == 9)
        memcpy(out + 3, &decimals, sizeof decimals);
    else
        memcpy(out + 3, &decimals, (size_t)digits - 1);
    out += digits + 2;
    out[0] = 'e';
    out[1] = exponent < 0 ? '-' : '+';
    out[2] = (char)('0' + abs(exponent) / 10);
    out[3] = (char)('0' + abs(exponent) % 10);
}
