#include "analysis/diff/computations.h"

#define MOST_LINES_QUOTED 8
#define LINES_AHEAD 32

/* With its newline. */
static struct span first_line(struct span text)
{
    return span_head(text, span_before(text, '\n').size + 1);
}

static struct span take_line(struct span *text)
{
    struct span line = first_line(*text);
    *text = span_from(*text, line.size);
    return line;
}

/* How many lines come before that one, if it is near. */
static size_t distance_to(struct span line, struct span text)
{
    size_t distance = 0;
    while (distance < LINES_AHEAD && !span_equal(take_line(&text), line))
        distance++;
    return distance;
}

static void quote(struct buffer *out, char mark, struct span *text, size_t *count)
{
    buffer_printf(out, "\n  %c ", mark);
    buffer_add_span(out, span_before(take_line(text), '\n'));
    ++*count;
}

void compare_computations(struct details *details, struct span key, struct span a, struct span b)
{
    struct buffer *out = &details->message;
    size_t quoted = 0;
    for (size_t number = 1; a.size || b.size; number++) {
        size_t added = distance_to(first_line(a), b);
        if (!added) {
            take_line(&a);
            take_line(&b);
            continue;
        }
        if (quoted >= MOST_LINES_QUOTED) {
            buffer_add_text(out, "\n  and more");
            break;
        }
        if (!quoted)
            buffer_printf(out, "differs from line %zu", number);
        size_t removed = distance_to(first_line(b), a);
        bool is_replaced = added == LINES_AHEAD && removed == LINES_AHEAD;
        bool removes = a.size && (!b.size || removed <= added);
        if (removes)
            quote(out, '-', &a, &quoted);
        if (b.size && (!removes || is_replaced))
            quote(out, '+', &b, &quoted);
    }
    if (quoted)
        details_add(details, (struct detail){"computation", key, "changed", false});
}
