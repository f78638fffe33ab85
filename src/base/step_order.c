#include "base/step_order.h"

#include "base/span.h"

#define DIGITS "0123456789"

/* Compares runs of digits of any length as numbers. */
static int number_order(struct span a, struct span b)
{
    while (span_starts_with(a, "0"))
        a = span_from(a, 1);
    while (span_starts_with(b, "0"))
        b = span_from(b, 1);
    return a.size != b.size ? ORDER(a.size, b.size) : span_compare(a, b);
}

/* The 5 of an HDF5 file's extension is no step. */
static struct span last_number(const char *name)
{
    struct span stem = span_of(name);
    if (!span_strip_suffix(&stem, ".h5"))
        span_strip_suffix(&stem, ".hdf5");
    struct span number = SPAN("");
    for (const char *at = name; (at += strcspn(at, DIGITS)) < name + stem.size; at += number.size)
        number = (struct span){at, strspn(at, DIGITS)};
    return number;
}

bool has_step(const char *name)
{
    return last_number(name).size;
}

int step_order(const char *a, const char *b)
{
    int first_difference = 0;
    for (const char *x = a, *y = b;;) {
        struct span x_text = {x, strcspn(x, DIGITS)};
        struct span y_text = {y, strcspn(y, DIGITS)};
        struct span x_number = {x + x_text.size, strspn(x + x_text.size, DIGITS)};
        struct span y_number = {y + y_text.size, strspn(y + y_text.size, DIGITS)};
        if (!span_equal(x_text, y_text) || !x_number.size != !y_number.size)
            break;
        if (!x_number.size)
            return first_difference;
        if (!first_difference)
            first_difference = number_order(x_number, y_number);
        x = x_number.data + x_number.size;
        y = y_number.data + y_number.size;
    }
    struct span a_last = last_number(a);
    struct span b_last = last_number(b);
    return a_last.size && b_last.size ? number_order(a_last, b_last)
                                      : ORDER(a_last.size, b_last.size);
}
