/* What smfs's pictures share: plain shapes that any viewer draws, and their colours. */
#pragma once

#include "base/buffer.h"

#define NAN_COLOUR "#00b140"
#define INF_COLOUR "#111111"

/* Attributes of text. */
#define CENTRED " text-anchor=\"middle\""
#define RIGHT " text-anchor=\"end\""
#define HEADING " font-size=\"13\" font-weight=\"bold\""

/* A white page, which "</svg>" ends. */
void begin_picture(struct buffer *out, int width, int height);

void begin_text(struct buffer *out, int x, int y, const char *attributes);

/* The text must be free of markup. */
#define DRAW_TEXT(out, x, y, attributes, ...)                                                      \
    (begin_text(out, x, y, attributes), buffer_printf(out, __VA_ARGS__),                           \
     buffer_add_text(out, "</text>\n"))

/* Any name. Its end says most about it, so one of more than `longest` bytes loses its start. */
void draw_name(struct buffer *out, int x, int y, const char *attributes, struct span name,
               size_t longest);

void draw_box(struct buffer *out, int x, int y, int width, int height, const char *attributes);

#define SHADES 33 /* odd, so that zero is the middle one */

enum palette {
    BLUE_TO_RED,
    PALE_TO_DARK
};

struct colour {
    char text[8];
};

struct colour colour_of(enum palette palette, int shade);

/* Cells that each have a number for a colour. */
struct cell_grid {
    size_t across;
    size_t down;
    int (*shade_at)(const void *context, size_t cell); /* row by row */
    const void *context;
};

/* Within this a cell is a unit square. "</svg>" ends it. */
void begin_cells(struct buffer *out, const struct cell_grid *grid, int x, int y, int width,
                 int height);

/* One path for all cells of that shade, in which neighbours are one rectangle. */
void draw_cells(struct buffer *out, const struct cell_grid *grid, int shade, const char *colour);
