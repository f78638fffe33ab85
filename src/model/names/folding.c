#include "model/names/folding.h"

#include <ctype.h>

#define MOST_NUMBERS 8 /* in one name that may vary */

static bool starts_with_digit(struct span text)
{
    return text.size && isdigit((uint8_t)text.data[0]);
}

/* Takes a run of digits, or of other bytes, off the start. */
static struct span take_run(struct span *text)
{
    size_t size = 0;
    while (size < text->size &&
           starts_with_digit(span_from(*text, size)) == starts_with_digit(*text))
        size++;
    struct span run = span_head(*text, size);
    *text = span_from(*text, size);
    return run;
}

static int compare_runs(struct span a, struct span b, bool heeds_numbers)
{
    while (a.size || b.size) {
        struct span first = take_run(&a);
        struct span second = take_run(&b);
        int order = span_compare(first, second);
        if (starts_with_digit(first) && starts_with_digit(second) && !heeds_numbers)
            order = 0;
        else if (starts_with_digit(first) && starts_with_digit(second) && first.size != second.size)
            order = ORDER(first.size, second.size);
        if (order)
            return order;
    }
    return 0;
}

int pattern_compare(struct span a, struct span b)
{
    return compare_runs(a, b, false);
}

int natural_compare(struct span a, struct span b)
{
    return compare_runs(a, b, true);
}

/* Empty if there are not so many. */
static struct span number_at(struct span name, size_t n)
{
    while (name.size) {
        struct span run = take_run(&name);
        if (starts_with_digit(run) && !n--)
            return run;
    }
    return SPAN("");
}

static bool share_number(struct span a, struct span b, size_t n)
{
    return span_equal(number_at(a, n), number_at(b, n));
}

/* Whether the names agree in all their numbers but the nth. */
static bool differ_only_at(struct span a, struct span b, size_t n)
{
    for (size_t numbers = 0; a.size || b.size;) {
        struct span first = take_run(&a);
        struct span second = take_run(&b);
        bool is_free = starts_with_digit(first) && numbers++ == n;
        if (!is_free && !span_equal(first, second))
            return false;
    }
    return true;
}

/* Whether the block at `start` is the first block again, with one other nth number. */
static bool repeats_block(const struct span *names, size_t start, size_t size, size_t n)
{
    for (size_t i = 0; i < size; i++)
        if (!differ_only_at(names[i], names[start + i], n) ||
            !share_number(names[start], names[start + i], n))
            return false;
    return !share_number(names[start - 1], names[start], n);
}

/* Fills in, for each number, how many names lie between one of its values and the next. */
static size_t find_strides(const struct span *names, size_t count, size_t *strides)
{
    size_t size = 1;
    for (size_t n = MOST_NUMBERS; n-- > 0;) {
        strides[n] = size;
        while (size + strides[n] <= count && repeats_block(names, size, strides[n], n))
            size += strides[n];
    }
    return size;
}

size_t count_foldable(const struct span *names, size_t count)
{
    size_t strides[MOST_NUMBERS];
    return find_strides(names, count, strides);
}

static bool is_next(struct span number, struct span next)
{
    uint64_t first;
    uint64_t second;
    return span_to_decimal(number, &first) && span_to_decimal(next, &second) && second == first + 1;
}

/* "{0..3,7}" */
static void print_values(struct buffer *out, const struct span *names, size_t count, size_t stride,
                         size_t n)
{
    for (size_t first = 0, last; first < count; first = last + stride) {
        last = first;
        while (last + stride < count &&
               is_next(number_at(names[last], n), number_at(names[last + stride], n)))
            last += stride;
        buffer_add_char(out, first ? ',' : '{');
        buffer_add_span(out, number_at(names[first], n));
        if (last == first)
            continue;
        buffer_add_text(out, last == first + stride ? "," : "..");
        buffer_add_span(out, number_at(names[last], n));
    }
    buffer_add_char(out, '}');
}

void print_folded(struct buffer *out, const struct span *names, size_t count)
{
    size_t strides[MOST_NUMBERS];
    size_t extent = find_strides(names, count, strides);
    struct span rest = names[0];
    for (size_t n = 0; rest.size;) {
        struct span run = take_run(&rest);
        bool is_number = starts_with_digit(run) && n < MOST_NUMBERS;
        if (is_number && extent > strides[n])
            print_values(out, names, extent, strides[n], n);
        else
            buffer_add_span(out, run);
        if (is_number)
            extent = strides[n++];
    }
}
