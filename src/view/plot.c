/* plots/PATH.svg: a title, a histogram and a heat map, in plain shapes that any viewer draws. */
#include "base/real.h"
#include "model/names/placed.h"
#include "tensor/widen.h"
#include "view/plot_data.h"
#include "view/svg.h"
#include "view/views.h"

#include <inttypes.h>
#include <math.h>

#define WIDTH 960
#define HEIGHT 460
#define MARGIN 28
#define TOP 128 /* of both panels */
#define PANEL_HEIGHT 264
#define BOTTOM (TOP + PANEL_HEIGHT)
#define HISTOGRAM_LEFT 72
#define HISTOGRAM_WIDTH (5 * HISTOGRAM_BINS)
#define MAP_LEFT 460
#define MAP_WIDTH 400
#define SCALE_LEFT (MAP_LEFT + MAP_WIDTH + 16)

#define SHADE_NAN SHADES
#define SHADE_INF (SHADES + 1)
#define NO_SHADE (-1)

#define LONGEST_TITLE 84 /* bytes of a path */
#define LONGEST_SHAPE 60

/* Upper bounds for the size: all but the cells, and one cell as "M127 127h1v1h-1z". */
#define FRAME_BYTES (12 * KIB)
#define CELL_BYTES 16
#define MOST_MARKERS 24

static struct real_text brief(double value)
{
    return real_format(value, 'g', 3);
}

static void draw_facts(struct buffer *out, const struct tensor *tensor,
                       const struct statistics *statistics)
{
    begin_text(out, MARGIN, 62, " font-size=\"13\"");
    buffer_printf(out, "%s ", dtype_name(tensor->dtype).text);
    size_t longest = out->size + LONGEST_SHAPE;
    shape_print(out, tensor->shape);
    if (out->size > longest) {
        out->size = longest;
        buffer_add_text(out, "...]");
    }
    buffer_printf(out, " · %" PRIu64 " element%s · %" PRIu64 " zero%s", tensor->elements,
                  plural(tensor->elements), statistics->zeros, plural(statistics->zeros));
    if (statistics->nan || statistics->inf)
        buffer_printf(out,
                      " · <tspan fill=\"#c0172d\" font-weight=\"bold\">%" PRIu64 " NaN, %" PRIu64
                      " Inf</tspan>",
                      statistics->nan, statistics->inf);
    buffer_add_text(out, "</text>\n");
    if (statistics->finite)
        DRAW_TEXT(out, MARGIN, 82, " font-size=\"13\"",
                  "min %s · max %s · mean %s · std %s · l2 %s", brief(statistics->min).text,
                  brief(statistics->max).text, brief(statistics->mean).text,
                  brief(statistics->std).text, brief(statistics->l2).text);
}

static void draw_value_axis(struct buffer *out, const struct plot_data *data)
{
    const struct statistics *statistics = data->statistics;
    bool one_for_each = data->bin_count < HISTOGRAM_BINS;
    int inset = one_for_each ? HISTOGRAM_WIDTH / MAX((int)data->bin_count, 1) / 2 : 0;
    int steps = !one_for_each ? 4 : data->bin_count > 1;
    /* Enough digits to tell the ends apart, however close they are. */
    double spread = statistics->max / data->magnitude - statistics->min / data->magnitude;
    int digits = spread > 0 ? MIN(MAX(3, 2 - (int)floor(log10(spread))), 17) : 6;
    if (digits > 6)
        steps = MIN(steps, 1);
    for (int step = 0; step <= steps; step++) {
        double share = steps ? (double)step / steps : 0;
        int x = HISTOGRAM_LEFT + inset + (int)(share * (HISTOGRAM_WIDTH - 2 * inset));
        draw_box(out, x, BOTTOM, 1, 5, "fill=\"#888\"");
        DRAW_TEXT(
            out, x, BOTTOM + 18, CENTRED, "%s",
            real_format(statistics->min * (1 - share) + statistics->max * share, 'g', digits).text);
    }
    DRAW_TEXT(out, HISTOGRAM_LEFT + HISTOGRAM_WIDTH / 2, BOTTOM + 38, CENTRED, "value");
}

static void draw_histogram(struct buffer *out, const struct plot_data *data)
{
    DRAW_TEXT(out, HISTOGRAM_LEFT, TOP - 12, HEADING, "Histogram (count of elements)");
    if (!data->statistics->finite) {
        DRAW_TEXT(out, HISTOGRAM_LEFT, TOP + 20, "", "no finite values");
        return;
    }
    uint64_t tallest = 1;
    for (size_t i = 0; i < data->bin_count; i++)
        tallest = MAX(tallest, data->bins[i]);
    for (uint64_t half = 0; half <= 2; half += tallest > 1 ? 1 : 2) {
        uint64_t count = tallest * half / 2;
        int y = BOTTOM - (int)(PANEL_HEIGHT * count / tallest);
        draw_box(out, HISTOGRAM_LEFT, y, HISTOGRAM_WIDTH, 1,
                 half ? "fill=\"#e4e4e4\"" : "fill=\"#888\"");
        DRAW_TEXT(out, HISTOGRAM_LEFT - 6, y + 4, RIGHT, "%s",
                  real_format((double)count, 'g', count < 1000000 ? 6 : 2).text);
    }
    buffer_add_text(out, "<path fill=\"#3b74b4\" d=\"");
    int bins = (int)data->bin_count;
    for (int i = 0; i < bins; i++) {
        int slot = HISTOGRAM_WIDTH / bins;
        int width = MIN(slot - 1, 48);
        /* At least a sliver, so that a lone outlier shows. */
        int height = (int)MAX(PANEL_HEIGHT * data->bins[i] / tallest, 2);
        if (data->bins[i])
            buffer_printf(out, "M%d %dh%dv-%dh-%dz",
                          HISTOGRAM_LEFT + i * HISTOGRAM_WIDTH / bins + (slot - width) / 2, BOTTOM,
                          width, height, width);
    }
    buffer_add_text(out, "\"/>\n");
    draw_value_axis(out, data);
}

/* A cell of one element shows its value. A larger one shows its root mean square, since the mean of
 * many weights is zero whatever they are. */
struct shading {
    bool is_signed;
    double low; /* in units of the tensor's magnitude */
    double high;
    const struct plot_cell *cells;
};

static double cell_level(const struct plot_cell *cell, bool is_signed)
{
    return is_signed ? cell->last : sqrt(cell->squares / (double)cell->count);
}

static struct shading choose_shading(const struct plot_data *data)
{
    if (data->grid.cell_height * data->grid.cell_width == 1)
        return (struct shading){true, -1, 1, data->cells};
    struct shading shading = {.cells = data->cells};
    for (size_t i = 0; i < data->grid.down * data->grid.across; i++)
        if (data->cells[i].count)
            shading.high = MAX(shading.high, cell_level(&data->cells[i], false));
    shading.high = shading.high > 0 ? shading.high : 1;
    return shading;
}

static int shade_at(const void *context, size_t number)
{
    struct shading shading = *(const struct shading *)context;
    const struct plot_cell *cell = &shading.cells[number];
    if (cell->has_nan || cell->has_inf)
        return cell->has_nan ? SHADE_NAN : SHADE_INF;
    if (!cell->count)
        return NO_SHADE;
    double share =
        (cell_level(cell, shading.is_signed) - shading.low) / (shading.high - shading.low);
    return (int)lround(MAX(MIN(share, 1), 0) * (SHADES - 1));
}

static struct colour colour_in(struct shading shading, int shade)
{
    if (shade >= SHADES)
        return shade == SHADE_NAN ? (struct colour){NAN_COLOUR} : (struct colour){INF_COLOUR};
    return colour_of(shading.is_signed ? BLUE_TO_RED : PALE_TO_DARK, shade);
}

/* A few stray NaNs would be specks, so they get rings. */
static void draw_markers(struct buffer *out, const struct plot_data *data, int width, int height)
{
    const struct plot_grid *grid = &data->grid;
    if (data->statistics->nan + data->statistics->inf > MOST_MARKERS ||
        grid->down * grid->across < 256)
        return;
    for (size_t i = 0; i < grid->down * grid->across; i++)
        if (data->cells[i].has_nan || data->cells[i].has_inf)
            buffer_printf(out,
                          "<circle cx=\"%zu\" cy=\"%zu\" r=\"11\" fill=\"none\" stroke-width=\"2\" "
                          "stroke=\"%s\"/>\n",
                          MAP_LEFT +
                              (2 * (i % grid->across) + 1) * (size_t)width / (2 * grid->across),
                          TOP + (2 * (i / grid->across) + 1) * (size_t)height / (2 * grid->down),
                          data->cells[i].has_nan ? NAN_COLOUR : INF_COLOUR);
}

static void draw_scale(struct buffer *out, const struct plot_data *data, struct shading shading)
{
    int step = PANEL_HEIGHT / SHADES;
    for (int shade = 0; shade < SHADES && data->statistics->finite; shade++)
        buffer_printf(out, "<path d=\"M%d %dh12v-%dh-12z\" fill=\"%s\"/>\n", SCALE_LEFT,
                      BOTTOM - shade * step, step, colour_in(shading, shade).text);
    for (int half = 0; half <= 2 && data->statistics->finite; half++)
        DRAW_TEXT(
            out, SCALE_LEFT + 17, BOTTOM - half * (PANEL_HEIGHT - 8) / 2, "", "%s",
            brief((shading.low + (shading.high - shading.low) * half / 2) * data->magnitude).text);
    if (data->statistics->nan) {
        draw_box(out, SCALE_LEFT, BOTTOM + 10, 12, 12, "fill=\"" NAN_COLOUR "\"");
        DRAW_TEXT(out, SCALE_LEFT + 17, BOTTOM + 20, "", "NaN");
    }
    if (data->statistics->inf) {
        draw_box(out, SCALE_LEFT, BOTTOM + 28, 12, 12, "fill=\"" INF_COLOUR "\"");
        DRAW_TEXT(out, SCALE_LEFT + 17, BOTTOM + 38, "", "Inf");
    }
}

static void draw_map_axes(struct buffer *out, const struct plot_grid *grid, int rank, int width,
                          int height)
{
    if (grid->rows > 1) {
        DRAW_TEXT(out, MAP_LEFT - 6, TOP + 10, RIGHT, "0");
        DRAW_TEXT(out, MAP_LEFT - 6, TOP + height, RIGHT, "%" PRIu64,
                  (grid->rows - 1) * (grid->is_wrapped ? grid->columns : 1));
    }
    if (grid->columns == 1)
        return;
    DRAW_TEXT(out, MAP_LEFT, TOP + height + 18, "", "0");
    DRAW_TEXT(out, MAP_LEFT + width, TOP + height + 18, RIGHT, "%" PRIu64, grid->columns - 1);
    if (grid->is_wrapped)
        DRAW_TEXT(out, MAP_LEFT, TOP + height + 38, "", "index, in rows of %" PRIu64,
                  grid->columns);
    else
        DRAW_TEXT(out, MAP_LEFT, TOP + height + 38, "", "%s",
                  grid->rows == 1 ? "index"
                  : rank == 2     ? "across: axis 1 · down: axis 0"
                                  : "across: the last axis · down: all the others");
}

static void draw_map(struct buffer *out, const struct plot_data *data, int rank)
{
    const struct plot_grid *grid = &data->grid;
    struct shading shading = choose_shading(data);
    if (shading.is_signed)
        DRAW_TEXT(out, MAP_LEFT, TOP - 12, HEADING, "Heat map (value)");
    else
        DRAW_TEXT(out, MAP_LEFT, TOP - 12, HEADING,
                  "Heat map (RMS of each %" PRIu64 " × %" PRIu64 " block)", grid->cell_height,
                  grid->cell_width);
    int width = MIN(MAP_WIDTH, 66 * (int)grid->across);
    int height = MIN(PANEL_HEIGHT, 66 * (int)grid->down);
    struct cell_grid cells = {grid->across, grid->down, shade_at, &shading};
    begin_cells(out, &cells, MAP_LEFT, TOP, width, height);
    for (int shade = 0; shade <= SHADE_INF; shade++)
        draw_cells(out, &cells, shade, colour_in(shading, shade).text);
    buffer_add_text(out, "</svg>\n");
    draw_box(out, MAP_LEFT, TOP, width, height, "fill=\"none\" stroke=\"#bbb\"");
    draw_markers(out, data, width, height);
    draw_map_axes(out, grid, rank, width, height);
    draw_scale(out, data, shading);
}

static bool draw_scalar(struct buffer *out, const struct tensor *tensor, struct error *error)
{
    const struct dtype *dtype = tensor_dtype(tensor);
    uint64_t stored;
    if (!tensor_read(tensor, 0, &stored, dtype->size, error))
        return false;
    begin_text(out, WIDTH - MARGIN, 82, RIGHT " font-size=\"20\" fill=\"#111\"");
    buffer_add_text(out, "= ");
    if (dtype->kind == KIND_FLOAT) {
        double value;
        widen_to_doubles(dtype, &stored, 1, &value);
        buffer_add_text(out, (dtype->size == sizeof value ? double_shortest(value)
                                                          : float_shortest((float)value))
                                 .text);
    } else {
        __int128 value = widen_integer(dtype, &stored);
        buffer_printf(out, "%s%" PRIu64, value < 0 ? "-" : "",
                      (uint64_t)(value < 0 ? -value : value));
    }
    buffer_add_text(out, "</text>\n");
    return true;
}

static bool plot_render(const struct subject *subject, struct buffer *out, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const struct tensor *tensor = subject->tensor;
    const struct tensor_paths *paths = placed_paths(subject->model, error);
    struct plot_data data;
    if (!paths || !plot_data_gather(&data, tensor, &scratch, error))
        return false;
    begin_picture(out, WIDTH, HEIGHT);
    draw_name(out, MARGIN, 38, " font-size=\"18\" font-weight=\"bold\" fill=\"#111\"",
              path_of_tensor(paths, tensor), LONGEST_TITLE);
    draw_facts(out, tensor, data.statistics);
    if (tensor->shape.rank == 0 && !draw_scalar(out, tensor, error))
        return false;
    draw_histogram(out, &data);
    if (tensor->elements)
        draw_map(out, &data, tensor->shape.rank);
    buffer_add_text(out, "</svg>\n");
    return true;
}

static bool plot_exists(const struct subject *subject)
{
    return dtype_is_real_number(tensor_dtype(subject->tensor));
}

static bool plot_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    struct plot_grid grid = plot_grid_of(subject->tensor);
    *size = FRAME_BYTES + grid.down * grid.across * CELL_BYTES;
    return true;
}

const struct view plot_view = {.exists = plot_exists, .size = plot_size, .render = plot_render};
