/* Floating-point numbers as text. The decimal mark is a point, whatever locale a program has set.
 */
#pragma once

#include "base/util.h"

struct real_text {
    char text[32];
};

/* As printf's %.*e, %.*f or %.*g, by `conversion`. A NaN is "nan", whatever its sign. */
struct real_text real_format(double value, char conversion, int precision);

/* Reads back what real_format gives. */
double real_parse(struct real_text real);

/* In few digits that read back as the same value. */
struct real_text float_shortest(float value);
struct real_text double_shortest(double value);

/* The width of what float_scientific writes: a sign, the digits with their point, and "e+00". */
#define SCIENTIFIC_WIDTH(digits) ((size_t)(digits) + 6)

/* Writes exactly that many bytes, right-aligned, with 2 to 9 significant digits. It is what printf
 * would write, in a tenth of the time. */
void float_scientific(char *out, float value, int digits);
