#include "view/people/screen.h"

#include <unistr.h>
#include <uniwidth.h>

size_t text_width(struct span text)
{
    return (size_t)u8_width((const uint8_t *)text.data, text.size, "UTF-8");
}

void print_tinted(struct buffer *out, struct span text, enum tint tint, struct screen screen)
{
    static const int codes[] = {[TINT_BOLD] = 1,   [TINT_FAINT] = 2,   [TINT_RED] = 31,
                                [TINT_GREEN] = 32, [TINT_YELLOW] = 33, [TINT_BLUE] = 34};
    bool is_tinted = tint && screen.has_colour && text.size;
    if (is_tinted)
        buffer_printf(out, "\033[%dm", codes[tint]);
    buffer_add_span(out, text);
    buffer_add_text(out, is_tinted ? "\033[0m" : "");
}

/* The longest start of the text that is no wider. */
static struct span head_within(struct span text, size_t width)
{
    size_t size = 0;
    while (size < text.size) {
        ucs4_t character;
        int length = u8_mbtouc(&character, (const uint8_t *)text.data + size, text.size - size);
        size_t columns = (size_t)MAX(uc_width(character, "UTF-8"), 0);
        if (columns > width)
            break;
        width -= columns;
        size += (size_t)length;
    }
    return span_head(text, size);
}

void print_shortened(struct buffer *out, struct span text, size_t width)
{
    size_t whole = text_width(text);
    if (whole <= width) {
        buffer_add_span(out, text);
        return;
    }
    struct span head = head_within(text, width / 2);
    size_t tail_width = width - text_width(head) - 1;
    struct span tail = span_from(text, head_within(text, whole - tail_width).size);
    if (text_width(tail) > tail_width) /* the cut fell within a wide character */
        tail = span_from(tail, head_within(tail, 2).size);
    buffer_add_span(out, head);
    buffer_add_text(out, "…");
    buffer_add_span(out, tail);
}

/* A word that is too long stays whole, so that a name or a path can be copied. */
static size_t first_break(struct span line, size_t width)
{
    size_t margin = 0;
    while (margin < line.size && line.data[margin] == ' ')
        margin++;
    size_t fitting = MAX(head_within(line, width).size, margin);
    if (fitting == line.size)
        return fitting;
    const char *space = memrchr(line.data + margin, ' ', fitting - margin + 1);
    return space ? (size_t)(space - line.data)
                 : fitting + span_before(span_from(line, fitting), ' ').size;
}

static void print_wrapped_line(struct buffer *out, struct span line, size_t indent, size_t width)
{
    for (size_t room = width;; room = width - indent) {
        struct span part = span_head(line, first_break(line, room));
        line = span_from(line, part.size);
        while (span_strip_suffix(&part, " "))
            continue;
        while (span_starts_with(line, " "))
            line = span_from(line, 1);
        buffer_add_span(out, part);
        buffer_add_char(out, '\n');
        if (!line.size)
            return;
        buffer_add_repeated(out, ' ', indent);
    }
}

void print_wrapped(struct buffer *out, struct span lines, size_t indent, struct screen screen)
{
    struct span line;
    span_strip_suffix(&lines, "\n");
    for (size_t at = 0; lines.size && span_next_part(lines, '\n', &at, &line);)
        print_wrapped_line(out, line, indent, screen.width);
}
