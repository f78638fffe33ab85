#include "view/people/numpy_numbers.h"

#include "base/real.h"
#include "tensor/narrow.h"
#include "tensor/widen.h"

#include <float.h>
#include <math.h>

#define MOST_DECIMALS 8

static double rounded_to(const struct dtype *dtype, double value)
{
    uint64_t stored;
    if (!narrow_doubles(dtype, &value, 1, &stored))
        return INFINITY;
    widen_to_doubles(dtype, &stored, 1, &value);
    return value;
}

/* A finite number's text, in its parts. */
struct digits {
    struct real_text real; /* cut off before any exponent */
    int whole_width;
    int decimals;
    int exponent;
};

static struct digits digits_of(double value, char conversion, int decimals)
{
    struct digits digits = {.real = real_format(value, conversion, decimals), .decimals = decimals};
    char *mark = strchr(digits.real.text, 'e');
    if (mark) {
        digits.exponent = (int)strtol(mark + 1, NULL, 10);
        *mark = '\0';
    }
    digits.whole_width = (int)strcspn(digits.real.text, ".");
    return digits;
}

/* The fewest decimals after the first digit that tell the value from its type's next. */
static int telling_decimals(double value, const struct dtype *dtype)
{
    int decimals = 0;
    while (decimals < DBL_DECIMAL_DIG - 1 &&
           rounded_to(dtype, real_parse(real_format(value, 'e', decimals))) != value)
        decimals++;
    return decimals;
}

/* With as few decimals as tell the value, and no more than `most`. */
static struct digits shortest(double value, const struct dtype *dtype, char conversion, int most)
{
    int decimals = telling_decimals(value, dtype);
    if (conversion == 'f')
        decimals -= digits_of(value, 'e', decimals).exponent;
    struct digits digits = digits_of(value, conversion, MIN(MAX(decimals, 0), most));
    char *point = digits.real.text + digits.whole_width;
    while (digits.decimals && point[digits.decimals] == '0')
        digits.decimals--;
    point[digits.decimals ? digits.decimals + 1 : 0] = '\0';
    return digits;
}

static bool needs_exponent(const struct dtype *dtype, const double *values, size_t count,
                           size_t stride)
{
    double least = INFINITY;
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        double magnitude = fabs(values[i * stride]);
        if (isfinite(magnitude) && magnitude > 0) {
            least = MIN(least, magnitude);
            most = MAX(most, magnitude);
        }
    }
    return most >= 1e8 || least < 1e-4 || rounded_to(dtype, most / least) > 1000;
}

static const char *plus_for(double value, const struct float_style *style)
{
    return style->has_plus && (isnan(value) || !signbit(value)) ? "+" : "";
}

/* The point and all after it. */
static int tail_width(const struct float_style *style)
{
    return 1 + style->decimals + (style->has_exponent ? 2 + style->exponent_digits : 0);
}

struct float_style float_style_of(const struct dtype *dtype, bool has_plus, const double *values,
                                  size_t count, size_t stride)
{
    struct float_style style = {.dtype = dtype,
                                .has_plus = has_plus,
                                .has_exponent = needs_exponent(dtype, values, count, stride),
                                .exponent_digits = 2};
    int word_width = 0; /* of "nan" and "-inf" */
    for (size_t i = 0; i < count; i++) {
        double value = values[i * stride];
        if (!isfinite(value)) {
            word_width = MAX(word_width, has_plus || value < 0 ? 4 : 3);
            continue;
        }
        struct digits digits =
            shortest(value, dtype, style.has_exponent ? 'e' : 'f', MOST_DECIMALS);
        int width = digits.whole_width + (int)strlen(plus_for(value, &style));
        style.whole_width = MAX(style.whole_width, width);
        style.decimals = MAX(style.decimals, digits.decimals);
        style.exponent_digits = abs(digits.exponent) >= 100 ? 3 : style.exponent_digits;
    }
    style.whole_width = MAX(style.whole_width, word_width - tail_width(&style));
    return style;
}

void print_float_in_array(struct buffer *out, double value, const struct float_style *style)
{
    const char *plus = plus_for(value, style);
    int width = style->whole_width - (int)strlen(plus);
    if (!isfinite(value)) {
        struct real_text word = real_format(value, 'g', 1);
        int padding = width + tail_width(style) - (int)strlen(word.text);
        buffer_printf(out, "%*s%s%s", padding, "", plus, word.text);
        return;
    }
    struct digits digits = style->has_exponent ? digits_of(value, 'e', style->decimals)
                                               : shortest(value, style->dtype, 'f', MOST_DECIMALS);
    buffer_printf(out, "%*s%s%s%s", width - digits.whole_width, "", plus, digits.real.text,
                  digits.decimals ? "" : ".");
    if (style->has_exponent)
        buffer_printf(out, "e%+0*d", style->exponent_digits + 1, digits.exponent);
    else
        buffer_add_repeated(out, ' ', (size_t)(style->decimals - digits.decimals));
}

void print_float_alone(struct buffer *out, double value, const struct dtype *dtype,
                       const char *after_whole)
{
    if (!isfinite(value)) {
        buffer_add_text(out, real_format(value, 'g', 1).text);
        return;
    }
    bool has_exponent = value != 0 && (fabs(value) < 1e-4 || fabs(value) >= 1e16);
    /* Here, and not in an array, a large number ends in zeros past its telling digits. */
    value = real_parse(real_format(value, 'e', telling_decimals(value, dtype)));
    struct digits digits =
        shortest(value, dtype_of(DTYPE_FLOAT64), has_exponent ? 'e' : 'f', INT_MAX);
    buffer_add_text(out, digits.real.text);
    if (has_exponent)
        buffer_printf(out, "e%+03d", digits.exponent);
    else if (!digits.decimals)
        buffer_add_text(out, after_whole);
}
