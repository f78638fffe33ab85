/* A factor is kept in the block cache as panels of float32, each for a run of rows or of columns.
 * A panel is made of strips, so that the sums for one strip stay in registers. */
#include "derived/adapter/factor.h"

#include "io/block_cache.h"

#define STRIP 32 /* rows or columns */
#define PANEL 1024
#define LANES 8
#define WORKING_SET (32 * MIB)

static struct block_group panels;

struct panel_request {
    const struct factor *factor;
    uint64_t rank;
    uint64_t start;
};

/* Where a panel has the k-th number of its n-th row or column. */
static size_t place_in_panel(uint64_t rank, size_t n, size_t k)
{
    return (n / STRIP * rank + k) * STRIP + n % STRIP;
}

static size_t panel_length(const struct panel_request *request)
{
    return MIN(request->factor->length - request->start, PANEL);
}

static size_t panel_size(const struct panel_request *request)
{
    return divide_up(panel_length(request), STRIP) * STRIP * request->rank * sizeof(float);
}

/* Reads the numbers as they are stored, at most PANEL at a time. */
static bool fill_panel(void *context, struct block *block, struct error *error)
{
    const struct panel_request *request = context;
    const struct factor *factor = request->factor;
    uint64_t rank = request->rank;
    size_t length = panel_length(request);
    float *panel = (void *)buffer_room(&block->bytes, panel_size(request));
    if (!panel)
        return fail_memory(error);
    memset(panel, 0, panel_size(request));
    double values[PANEL];
    double scratch[PANEL];
    struct stretch stretch = {
        .count = length, .verification = VERIFY_NEVER, .scratch = scratch, .error = error};
    for (uint64_t piece = 0; piece < rank; piece++) {
        stretch.first = factor->has_rank_first ? piece * factor->length + request->start
                                               : request->start * rank + piece * length;
        if (!stretch_read(stretch, factor->tensor, values))
            return false;
        for (size_t i = 0; i < length; i++) {
            size_t n = factor->has_rank_first ? i : (piece * length + i) / rank;
            size_t k = factor->has_rank_first ? piece : (piece * length + i) % rank;
            panel[place_in_panel(rank, n, k)] = (float)values[i];
        }
    }
    return true;
}

/* The panel that has that row or column. */
static struct block *get_panel(const struct product *product, const struct factor *factor,
                               uint64_t index, struct error *error)
{
    struct panel_request wanted = {
        .factor = factor, .rank = product->rank, .start = index - index % PANEL};
    struct block_request request = {.group = &panels,
                                    .working_set = {.bytes = WORKING_SET},
                                    .owner = product,
                                    .number = 2 * wanted.start + (factor == &product->rows),
                                    .size = panel_size(&wanted)};
    return block_get(&request, fill_panel, &wanted, error);
}

void product_forget(void *product)
{
    blocks_forget(&panels, product);
}

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

/* One row times one strip of columns. The numbers of the row lie STRIP apart. */
static inline void multiply_strip(const float *row, const float *strip, uint64_t rank, float scale,
                                  float sums[STRIP])
{
    lanes partial[STRIP / LANES] = {0};
    for (uint64_t k = 0; k < rank; k++) {
#pragma GCC unroll 4
        for (size_t i = 0; i < COUNT_OF(partial); i++)
            partial[i] += row[k * STRIP] * *(const lanes *)&strip[k * STRIP + i * LANES];
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < COUNT_OF(partial); i++)
        *(lanes *)&sums[i * LANES] = partial[i] * scale;
}

/* Rows and columns that lie within one panel of each, and are numbered within those. */
struct patch {
    size_t first_row;
    size_t row_count;
    size_t first_column;
    size_t column_count;
};

VECTORISED static void multiply_patch(const struct product *product, const float *rows,
                                      const float *columns, struct patch patch, float *out)
{
    uint64_t rank = product->rank;
    for (size_t done = 0; done < patch.column_count;) {
        size_t skipped = (patch.first_column + done) % STRIP;
        size_t count = MIN(patch.column_count - done, STRIP - skipped);
        const float *strip = &columns[place_in_panel(rank, patch.first_column + done - skipped, 0)];
        for (size_t i = 0; i < patch.row_count; i++) {
            const float *row = &rows[place_in_panel(rank, patch.first_row + i, 0)];
            float *target = out + i * product->columns.length + done;
            float sums[STRIP];
            multiply_strip(row, strip, rank, product->scale, count == STRIP ? target : sums);
            if (count < STRIP)
                memcpy(target, sums + skipped, count * sizeof *sums);
        }
        done += count;
    }
}

/* The rows lie within one panel. */
static bool multiply_rows(const struct product *product, uint64_t first_row, size_t row_count,
                          uint64_t first_column, size_t column_count, float *out,
                          struct error *error)
{
    AUTO(block_release) struct block *rows = get_panel(product, &product->rows, first_row, error);
    if (!rows)
        return false;
    for (size_t done = 0; done < column_count;) {
        uint64_t column = first_column + done;
        AUTO(block_release)
        struct block *columns = get_panel(product, &product->columns, column, error);
        if (!columns)
            return false;
        struct patch patch = {.first_row = first_row % PANEL,
                              .row_count = row_count,
                              .first_column = column % PANEL,
                              .column_count = MIN(column_count - done, PANEL - column % PANEL)};
        multiply_patch(product, (const void *)rows->bytes.data, (const void *)columns->bytes.data,
                       patch, out + done);
        done += patch.column_count;
    }
    return true;
}

bool product_read(const struct product *product, struct stretch stretch, float *out)
{
    uint64_t width = product->columns.length;
    if (!verify_beforehand(product->rows.tensor, stretch.verification, stretch.error) ||
        !verify_beforehand(product->columns.tensor, stretch.verification, stretch.error))
        return false;
    for (size_t done = 0; done < stretch.count;) {
        uint64_t row = (stretch.first + done) / width;
        uint64_t column = (stretch.first + done) % width;
        size_t left = stretch.count - done;
        size_t column_count = MIN(left, width - column);
        size_t row_count = column_count == width ? MIN(left / width, PANEL - row % PANEL) : 1;
        if (!multiply_rows(product, row, row_count, column, column_count, out + done,
                           stretch.error))
            return false;
        done += row_count * column_count;
    }
    return true;
}
