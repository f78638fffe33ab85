#include "view/plot_data.h"

#include "tensor/numbers.h"
#include "tensor/widen.h"

#include <math.h>

#define SHORTEST_WRAPPED_ROW 32

struct plot_grid plot_grid_of(const struct tensor *tensor)
{
    struct plot_grid grid = {.columns = 1};
    if (!tensor->elements)
        return grid;
    /* Axes of length 1 add nothing, as at the end of a depthwise kernel. */
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        if (tensor->shape.dims[axis] > 1)
            grid.columns = (uint64_t)tensor->shape.dims[axis];
    if (grid.columns == tensor->elements && grid.columns > SHORTEST_WRAPPED_ROW) {
        grid.is_wrapped = true;
        for (grid.columns = SHORTEST_WRAPPED_ROW;
             grid.columns * grid.columns < 2 * tensor->elements;)
            grid.columns *= 2;
    }
    grid.rows = divide_up(tensor->elements, grid.columns);
    grid.cell_height = divide_up(
        grid.rows, MIN(MOST_CELLS / MIN(grid.columns, MOST_CELLS_ACROSS), MOST_CELLS_DOWN));
    grid.cell_width = divide_up(grid.columns, MOST_CELLS_ACROSS);
    grid.down = divide_up(grid.rows, grid.cell_height);
    grid.across = divide_up(grid.columns, grid.cell_width);
    return grid;
}

struct gatherer {
    struct plot_data *data;
    double low;   /* of the first bin, in units of the magnitude */
    double scale; /* bins for each of those units */
};

static void add_run(const struct gatherer *gatherer, struct plot_cell *cell, const double *numbers,
                    size_t count)
{
    struct plot_data *data = gatherer->data;
    for (const double *number = numbers; number < numbers + count; number++) {
        if (!isfinite(*number)) {
            *(isnan(*number) ? &cell->has_nan : &cell->has_inf) = true;
            continue;
        }
        double scaled = *number / data->magnitude;
        double bin = (scaled - gatherer->low) * gatherer->scale;
        data->bins[(size_t)(bin > 0 ? MIN(bin, (double)data->bin_count - 1) : 0)]++;
        cell->squares += scaled * scaled;
        cell->last = scaled;
        cell->count++;
    }
}

static void add_block(void *context, const struct number_block *block)
{
    double numbers[NUMBERS_PER_BLOCK];
    uint64_t first = block->first;
    size_t count = block->count;
    widen_to_doubles(block->dtype, block->stored, count, numbers);
    const struct gatherer *gatherer = context;
    const struct plot_grid *grid = &gatherer->data->grid;
    for (size_t done = 0, run; done < count; done += run) {
        uint64_t row = (first + done) / grid->columns;
        uint64_t column = (first + done) % grid->columns;
        run = MIN(MIN(grid->cell_width - column % grid->cell_width, grid->columns - column),
                  count - done);
        size_t cell = row / grid->cell_height * grid->across + column / grid->cell_width;
        add_run(gatherer, &gatherer->data->cells[cell], numbers + done, run);
    }
}

bool plot_data_gather(struct plot_data *data, const struct tensor *tensor, struct arena *arena,
                      struct error *error)
{
    struct statistics *statistics = ARENA_NEW(arena, struct statistics, 1, error);
    *data = (struct plot_data){statistics, plot_grid_of(tensor)};
    if (!statistics || !tensor_statistics(tensor, statistics, error) ||
        !(data->cells =
              ARENA_NEW(arena, struct plot_cell, data->grid.down * data->grid.across, error)))
        return false;
    double largest = MAX(fabs(statistics->min), fabs(statistics->max));
    double range = statistics->max - statistics->min;
    bool is_few_integers = tensor_dtype(tensor)->kind != KIND_FLOAT && range < HISTOGRAM_BINS;
    data->magnitude = largest > 0 ? largest : 1;
    data->bin_count = is_few_integers || range == 0 ? (size_t)range + 1 : HISTOGRAM_BINS;

    struct gatherer gatherer = {data, statistics->min / data->magnitude};
    double scaled_range = statistics->max / data->magnitude - gatherer.low;
    gatherer.scale = scaled_range > 0 ? (double)data->bin_count / scaled_range : 0;
    struct sections sections = sections_of(tensor);
    for (size_t i = 0; i < sections.count; i++)
        if (!numbers_scan(tensor, &sections, i, add_block, &gatherer, error))
            return false;
    return true;
}
