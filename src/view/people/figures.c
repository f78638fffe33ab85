#include "view/people/figures.h"

#include "base/real.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct figure group_digits(uint64_t number)
{
    struct figure grouped;
    char *start = grouped.text + sizeof grouped.text;
    *--start = '\0';
    for (int digit = 0; number || !digit; digit++, number /= 10) {
        if (digit && digit % 3 == 0)
            *--start = ',';
        *--start = (char)('0' + number % 10);
    }
    memmove(grouped.text, start, strlen(start) + 1);
    return grouped;
}

/* There is a unit for each power of 1000 that 64 bits hold. */
static struct figure in_units(uint64_t count, const char *const units[7])
{
    struct figure figure;
    double scaled = (double)count;
    for (; scaled >= 999.5; units++)
        scaled /= 1000;
    snprintf(figure.text, sizeof figure.text, "%.8s%s", real_format(scaled, 'g', 3).text, *units);
    return figure;
}

struct figure brief_count(uint64_t count)
{
    return in_units(count, (const char *const[]){"", "k", "M", "B", "T", "e15", "e18"});
}

struct figure brief_bytes(uint64_t count)
{
    return in_units(count, (const char *const[]){" B", " kB", " MB", " GB", " TB", " PB", " EB"});
}

struct figure brief_real(double value)
{
    struct figure figure;
    double magnitude = fabs(value);
    if (!isfinite(value) || value == 0 || (magnitude >= 0.001 && magnitude < 9999.5)) {
        struct real_text plain = real_format(value, 'g', magnitude < 999.5 ? 3 : 4);
        memcpy(figure.text, plain.text, sizeof figure.text);
        return figure;
    }
    struct real_text real = real_format(value, 'e', 2);
    char *end = strchr(real.text, 'e');
    long exponent = strtol(end + 1, NULL, 10);
    while (end[-1] == '0')
        end--;
    end -= end[-1] == '.';
    snprintf(figure.text, sizeof figure.text, "%.*se%ld", (int)(end - real.text), real.text,
             exponent);
    return figure;
}
