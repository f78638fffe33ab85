/* Text that fits where it is shown. All text here has been escaped already. */
#pragma once

#include "base/buffer.h"

#define ANY_WIDTH SIZE_MAX

struct screen {
    size_t width;
    bool has_colour;
};

/* For a file or a pipe. */
#define NO_SCREEN ((struct screen){.width = ANY_WIDTH})

enum tint {
    TINT_NONE,
    TINT_BOLD,
    TINT_FAINT,
    TINT_RED,
    TINT_GREEN,
    TINT_YELLOW,
    TINT_BLUE,
};

/* How many columns it takes. */
size_t text_width(struct span text);

void print_tinted(struct buffer *out, struct span text, enum tint tint, struct screen screen);

/* Names differ at their ends more often than in the middle, so that is what a long one loses. */
void print_shortened(struct buffer *out, struct span text, size_t width);

/* Whole lines, broken at spaces. Each line that is broken goes on at that indent. */
void print_wrapped(struct buffer *out, struct span lines, size_t indent, struct screen screen);
