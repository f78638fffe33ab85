#include "view/history_plot.h"

#include "base/real.h"
#include "view/people/history_report.h"
#include "view/svg.h"

#include <math.h>

#define MARGIN 28
#define TOP 92
#define LETTER_WIDTH 6.6 /* a little over the average, at the size of labels */
#define LONGEST_LABEL 52 /* bytes */
#define LONGEST_STEP 28
#define LEGEND_WIDTH 150
#define SCALE_STEP 5   /* the height of a shade in the legend */
#define PALEST_SHADE 3 /* paler ones would pass for the page */
#define MOST_DECADES 6
#define TOP_DECADE (1 - LEAST_DECADE) /* a drift of 10 is as bad as any */

/* The levels that are no drift. Their shades follow those of the palette. NaN is not the green of
 * a tensor's plot, since a field of that would read as health. */
static const struct special {
    enum level level;
    const char *colour;
    const char *meaning;
} specials[] = {
    {LEVEL_NAN, "#000000", "holds NaN"},           {LEVEL_INF, "#00a6b8", "holds Inf"},
    {LEVEL_FROM_ZERO, "#6fa8d6", "was all zeros"}, {LEVEL_SAME, "#dbe7f1", "unchanged"},
    {LEVEL_FIRST, "#ececec", "first seen"},        {LEVEL_ABSENT, "#9a9a9a", "absent or unread"},
};

struct picture {
    struct buffer *out;
    const struct history *history;
    struct heat_map map;
    bool has_level[LEVEL_NAN + 1];
    int lowest; /* the decades that the scale spans, counted from LEAST_DECADE */
    int highest;
    bool is_cut_above; /* some cells lie beyond the scale */
    bool is_cut_below;
    int left; /* of the map */
    int width;
    int row_height;
    int height;
};

static int shade_at(const void *context, size_t cell)
{
    const struct picture *picture = context;
    int level = picture->map.rows[cell / picture->map.columns].levels[cell % picture->map.columns];
    if (level < LEVEL_DRIFT || level >= LEVEL_INF)
        return SHADES + level;
    int top = (picture->highest - picture->lowest) * LEVELS_PER_DECADE - 1;
    int above = MAX(level - LEVEL_DRIFT - picture->lowest * LEVELS_PER_DECADE, 0);
    return PALEST_SHADE + MIN(above, top) * (SHADES - 1 - PALEST_SHADE) / top;
}

/* The scale spans whole decades, and few enough that ordinary steps keep some contrast. */
static void choose_scale(struct picture *picture)
{
    for (size_t row = 0; row < picture->map.row_count; row++)
        for (size_t column = 0; column < picture->map.columns; column++)
            picture->has_level[picture->map.rows[row].levels[column]] = true;
    picture->lowest = DECADES;
    for (int step = 0; step < DECADES * LEVELS_PER_DECADE; step++) {
        if (picture->has_level[LEVEL_DRIFT + step]) {
            picture->lowest = MIN(picture->lowest, step / LEVELS_PER_DECADE);
            picture->highest = step / LEVELS_PER_DECADE + 1;
        }
    }
    if (picture->highest > TOP_DECADE) {
        picture->highest = TOP_DECADE;
        picture->lowest = MIN(picture->lowest, TOP_DECADE - 1);
        picture->is_cut_above = true;
    }
    picture->is_cut_below = picture->lowest < picture->highest - MOST_DECADES;
    picture->lowest = MAX(picture->lowest, picture->highest - MOST_DECADES);
}

static void print_label(struct buffer *label, const struct heat_row *row)
{
    label->size = 0;
    buffer_add_span(label, row->line_count == 1 ? row->lines->name : row->scope);
    if (row->line_count == 1)
        return;
    if (row->is_whole_scope)
        buffer_printf(label, "* (%zu)", row->line_count);
    else
        buffer_printf(label, "%.*s … %.*s (%zu)", (int)row->first.size, row->first.data,
                      (int)row->last.size, row->last.data, row->line_count);
}

static int width_of(size_t letters, size_t most)
{
    return (int)(LETTER_WIDTH * (double)MIN(letters, most + strlen("...")));
}

static void lay_out(struct picture *picture, struct buffer *label)
{
    const struct heat_map *map = &picture->map;
    size_t longest = 0;
    for (size_t row = 0; row < map->row_count; row++) {
        print_label(label, &map->rows[row]);
        longest = MAX(longest, label->size);
    }
    int columns = (int)map->columns;
    picture->left = MARGIN + MAX(width_of(longest, LONGEST_LABEL), 60) + 8;
    picture->width = columns * MIN(MAX(750 / columns, 3), 96);
    picture->row_height = MIN(MAX(480 / (int)MAX(map->row_count, 1), 12), 28);
    picture->height = picture->row_height * (int)map->row_count;
}

/* Of the map's edge, or of the middle of a column for an odd number. */
static int x_of(const struct picture *picture, size_t half_columns)
{
    return picture->left + (int)half_columns * picture->width / (2 * (int)picture->map.columns);
}

static void draw_rows(const struct picture *picture, struct buffer *label)
{
    for (size_t number = 0; number < picture->map.row_count; number++) {
        const struct heat_row *row = &picture->map.rows[number];
        int y = TOP + (int)number * picture->row_height;
        bool is_finite = !memchr(row->levels, LEVEL_NAN, picture->map.columns) &&
                         !memchr(row->levels, LEVEL_INF, picture->map.columns);
        print_label(label, row);
        draw_name(picture->out, picture->left - 8, y + picture->row_height / 2 + 4,
                  is_finite ? RIGHT : RIGHT " fill=\"#b00020\"", buffer_span(label), LONGEST_LABEL);
        if (number && picture->row_height > 14)
            draw_box(picture->out, picture->left, y, picture->width, 1, "fill=\"#fff\"");
    }
}

/* What the names of all checkpoints share, and the axis leaves out. */
struct shared_ends {
    size_t folder;
    size_t ending;  /* an extension, or the file in each one's own folder */
    size_t longest; /* of what remains */
};

static struct shared_ends find_shared_ends(const struct run *run)
{
    struct span first = span_of(run->members[0].name);
    size_t head = run->count > 1 ? first.size : 0;
    size_t tail = head;
    size_t shortest = first.size;
    size_t longest = 0;
    for (size_t i = 0; i < run->count; i++) {
        struct span name = span_of(run->members[i].name);
        while (!span_equal(span_head(name, head), span_head(first, head)))
            head--;
        while (!span_ends_with(name, first.data + first.size - tail))
            tail--;
        shortest = MIN(shortest, name.size);
        longest = MAX(longest, name.size);
    }
    while (head && first.data[head - 1] != '/')
        head--;
    while (tail && (head + tail >= shortest || !ends_scope(first.data[first.size - tail])))
        tail--;
    return (struct shared_ends){head, tail, longest - head - tail};
}

/* As many names as fit side by side. */
static void draw_steps(const struct picture *picture)
{
    const struct run *run = picture->history->run;
    struct shared_ends ends = find_shared_ends(run);
    int column_width = picture->width / (int)picture->map.columns;
    int bottom = TOP + picture->height;
    size_t stride =
        divide_up((size_t)width_of(ends.longest, LONGEST_STEP) + 16, (size_t)column_width);
    for (size_t column = 0; column < picture->map.columns; column++) {
        if (column && column_width > 14)
            draw_box(picture->out, x_of(picture, 2 * column), TOP, 1, picture->height,
                     "fill=\"#fff\"");
        if (column % stride)
            continue;
        int x = x_of(picture, 2 * column + 1);
        draw_box(picture->out, x, bottom, 1, 5, "fill=\"#888\"");
        struct span name = span_of(run->members[column * checkpoints_per_column(run->count)].name);
        draw_name(picture->out, x, bottom + 18, CENTRED,
                  span_from(span_head(name, name.size - ends.ending), ends.folder), LONGEST_STEP);
    }
    if (picture->map.columns < run->count ||
        picture->map.row_count < picture->history->weight_count)
        DRAW_TEXT(picture->out, picture->left, bottom + 38, "",
                  "A cell that stands for several weights or checkpoints shows the worst of them.");
}

static void draw_ring(const struct picture *picture, int x, int y)
{
    buffer_printf(picture->out,
                  "<g fill=\"none\"><circle cx=\"%d\" cy=\"%d\" r=\"8\" stroke=\"#fff\" "
                  "stroke-width=\"4\"/><circle cx=\"%d\" cy=\"%d\" r=\"8\" stroke=\"#111\" "
                  "stroke-width=\"1.5\"/></g>\n",
                  x, y, x, y);
}

/* In a long run one cell is a speck, so what the verdict names gets a ring. */
static bool mark_culprit(const struct picture *picture)
{
    const struct history *history = picture->history;
    const struct weight_history *weight = history->weights;
    size_t checkpoint = history->not_finite_at;
    if (checkpoint != NEVER)
        while (weight->not_finite_at != checkpoint)
            weight++;
    else if (largest_drifts(history, &weight, 1))
        checkpoint = weight->drift_to;
    else
        return false;
    int row = (int)heat_map_row(&picture->map, weight->name);
    draw_ring(picture, x_of(picture, 2 * heat_map_column(history->run->count, checkpoint) + 1),
              TOP + (2 * row + 1) * picture->row_height / 2);
    return true;
}

static void draw_swatch(const struct picture *picture, int y, int height, const char *colour)
{
    buffer_printf(picture->out, "<path d=\"M%d %dh12v%dh-12z\" fill=\"%s\"/>\n",
                  picture->left + picture->width + 24, y, height, colour);
}

/* Returns where it ends. */
static int draw_legend(const struct picture *picture, bool has_ring)
{
    int x = picture->left + picture->width + 24;
    int y = TOP;
    int decades = picture->highest - picture->lowest;
    if (decades > 0) {
        int height = (SHADES - PALEST_SHADE) * SCALE_STEP;
        DRAW_TEXT(picture->out, x, y + 8, "", "drift from the one before");
        y += 22;
        for (int shade = PALEST_SHADE; shade < SHADES; shade++)
            draw_swatch(picture, y + (SHADES - 1 - shade) * SCALE_STEP, SCALE_STEP,
                        colour_of(PALE_TO_DARK, shade).text);
        for (int down = 0; down <= decades; down++)
            DRAW_TEXT(picture->out, x + 18, y + down * height / decades + 4, "", "%s%s%s",
                      real_format(pow(10, LEAST_DECADE + picture->highest - down), 'g', 3).text,
                      down == 0 && picture->is_cut_above ? " or more" : "",
                      down == decades && picture->is_cut_below ? " or less" : "");
        y += height + 18;
    }
    for (const struct special *special = specials; special < specials + COUNT_OF(specials);
         special++) {
        if (picture->has_level[special->level]) {
            draw_swatch(picture, y, 12, special->colour);
            DRAW_TEXT(picture->out, x + 18, y + 10, "", "%s", special->meaning);
            y += 18;
        }
    }
    if (has_ring) {
        draw_ring(picture, x + 6, y + 9);
        DRAW_TEXT(picture->out, x + 18, y + 13, "", "%s",
                  picture->history->not_finite_at == NEVER ? "largest drift" : "first not finite");
    }
    return y + 18;
}

static void draw_map(const struct picture *picture)
{
    struct cell_grid grid = {picture->map.columns, picture->map.row_count, shade_at, picture};
    begin_cells(picture->out, &grid, picture->left, TOP, picture->width, picture->height);
    for (int shade = 0; shade < SHADES; shade++)
        draw_cells(picture->out, &grid, shade, colour_of(PALE_TO_DARK, shade).text);
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        draw_cells(picture->out, &grid, SHADES + (int)specials[i].level, specials[i].colour);
    buffer_add_text(picture->out, "</svg>\n");
}

/* Returns where it ends on the right. */
static int draw_heading(const struct picture *picture, struct buffer *text)
{
    text->size = 0;
    print_history_verdict(text, picture->history);
    draw_name(picture->out, MARGIN, 40, " font-size=\"15\" font-weight=\"bold\" fill=\"#111\"",
              buffer_span(text), SIZE_MAX);
    int width = width_of(text->size, 200) * 3 / 2;
    text->size = 0;
    print_history_extent(text, picture->history);
    draw_name(picture->out, MARGIN, 64, " font-size=\"13\"", buffer_span(text), SIZE_MAX);
    return MARGIN + MAX(width, width_of(text->size, 200) * 6 / 5);
}

bool draw_history(struct buffer *out, const struct history *history, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    AUTO(buffer_free) struct buffer body = {0};
    AUTO(buffer_free) struct buffer text = {0};
    struct picture picture = {&body, history};
    if (!history_heat_map(history, &picture.map, &scratch, error))
        return false;
    choose_scale(&picture);
    lay_out(&picture, &text);
    int right = draw_heading(&picture, &text);
    draw_map(&picture);
    draw_rows(&picture, &text);
    draw_steps(&picture);
    int bottom = draw_legend(&picture, mark_culprit(&picture));
    begin_picture(out, MAX(right, picture.left + picture.width + LEGEND_WIDTH) + MARGIN,
                  MAX(bottom, TOP + picture.height + 30) + MARGIN);
    buffer_add_span(out, buffer_span(&body));
    buffer_add_text(out, "</svg>\n");
    return buffer_ok(&body, error) && buffer_ok(&text, error) && buffer_ok(out, error);
}
