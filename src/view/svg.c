#include "view/svg.h"

#include "base/escape.h"

#include <stdio.h>

void begin_picture(struct buffer *out, int width, int height)
{
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" "
                  "font-family=\"sans-serif\" font-size=\"11\" fill=\"#444\">\n",
                  width, height, width, height);
    draw_box(out, 0, 0, width, height, "fill=\"#fff\"");
}

void begin_text(struct buffer *out, int x, int y, const char *attributes)
{
    buffer_printf(out, "<text x=\"%d\" y=\"%d\"%s>", x, y, attributes);
}

void draw_name(struct buffer *out, int x, int y, const char *attributes, struct span name,
               size_t longest)
{
    size_t cut = name.size > longest ? cut_between_characters(name, name.size - longest) : 0;
    begin_text(out, x, y, attributes);
    buffer_add_text(out, cut ? "..." : "");
    escape(out, span_from(name, cut), ESCAPE_XML);
    buffer_add_text(out, "</text>\n");
}

void draw_box(struct buffer *out, int x, int y, int width, int height, const char *attributes)
{
    buffer_printf(out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" %s/>\n", x, y, width,
                  height, attributes);
}

struct colour colour_of(enum palette palette, int shade)
{
    static const uint8_t palettes[][5][3] = {
        [BLUE_TO_RED] =
            {{24, 70, 140}, {110, 165, 210}, {247, 247, 247}, {235, 135, 100}, {160, 20, 40}},
        [PALE_TO_DARK] = {
            {255, 252, 235}, {250, 210, 130}, {235, 125, 85}, {165, 50, 110}, {60, 20, 100}}};
    const uint8_t(*stops)[3] = palettes[palette];
    int spacing = (SHADES - 1) / 4;
    int stop = MIN(shade / spacing, 3);
    int along = shade - stop * spacing;
    struct colour colour = {"#"};
    for (size_t channel = 0; channel < 3; channel++) {
        int sum = stops[stop][channel] * (spacing - along) + stops[stop + 1][channel] * along;
        snprintf(colour.text + 1 + 2 * channel, 3, "%02x", (uint8_t)(sum / spacing));
    }
    return colour;
}

void begin_cells(struct buffer *out, const struct cell_grid *grid, int x, int y, int width,
                 int height)
{
    buffer_printf(out,
                  "<svg x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %zu %zu\" "
                  "preserveAspectRatio=\"none\" shape-rendering=\"crispEdges\">\n",
                  x, y, width, height, grid->across, grid->down);
}

void draw_cells(struct buffer *out, const struct cell_grid *grid, int shade, const char *colour)
{
    size_t start = out->size;
    buffer_printf(out, "<path fill=\"%s\" d=\"", colour);
    size_t empty = out->size;
    for (size_t y = 0; y < grid->down; y++) {
        for (size_t x = 0, run; x < grid->across; x += run + 1) {
            for (run = 0; x + run < grid->across &&
                          grid->shade_at(grid->context, y * grid->across + x + run) == shade;)
                run++;
            if (run)
                buffer_printf(out, "M%zu %zuh%zuv1h-%zuz", x, y, run, run);
        }
    }
    if (out->size == empty)
        out->size = start;
    else
        buffer_add_text(out, "\"/>\n");
}
