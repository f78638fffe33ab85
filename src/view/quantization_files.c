/* quantization.tsv, dequantized/, and the scale and zero point of a signature's tensors. */
#include "base/real.h"
#include "formats/numpy/write_npy.h"
#include "model/names/placed.h"
#include "tensor/quantization.h"
#include "view/tsv.h"
#include "view/views.h"

#include <inttypes.h>
#include <math.h>

#define NUMBERS_PER_PART 256
#define REALS_PER_STEP 8192

enum parameter {
    PARAMETER_SCALE,
    PARAMETER_ZERO_POINT
};

static void print_number(struct buffer *out, double value)
{
    if (fabs(value) < 0x1p53 && value == rint(value))
        buffer_printf(out, "%" PRId64, (int64_t)value);
    else
        buffer_add_text(out, value == (float)value ? float_shortest((float)value).text
                                                   : double_shortest(value).text);
}

/* An offset is shown as the zero point that has its effect. Converters choose it to be whole. */
static double with_offset(double zero_point, double scale, double offset)
{
    double exact = zero_point - offset / scale;
    return fabs(exact - rint(exact)) < 1e-6 && rint(exact) != 0 ? rint(exact) : exact;
}

/* Appends up to NUMBERS_PER_PART of them, each but the very first after a comma. */
static bool print_parameters(struct buffer *out, const struct quantization *quantization,
                             enum parameter parameter, uint64_t first, struct error *error)
{
    double scales[NUMBERS_PER_PART];
    double zero_points[NUMBERS_PER_PART];
    size_t count = MIN(quantization->count - first, NUMBERS_PER_PART);
    if (!quantization_scales(quantization, first, count, scales, error) ||
        !quantization_zero_points(quantization, first, count, zero_points, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (quantization->offset != 0)
            zero_points[i] = with_offset(zero_points[i], scales[i], quantization->offset);
        buffer_add_text(out, first + i ? "," : "");
        print_number(out, parameter == PARAMETER_SCALE ? scales[i] : zero_points[i]);
    }
    return true;
}

bool has_quantized_tensors(const struct subject *subject)
{
    const struct tensor_set *set = &subject->model->tensors;
    for (size_t i = 0; i < set->count; i++)
        if (tensor_can_be_dequantized(&set->tensors[i]))
            return true;
    return false;
}

/* A block type keeps its scales within its blocks. */
static bool has_scales_to_list(const struct subject *subject)
{
    const struct tensor_set *set = &subject->model->tensors;
    for (size_t i = 0; i < set->count; i++)
        if (set->tensors[i].quantization)
            return true;
    return false;
}

/* quantization.tsv */

struct table_writer {
    const struct tensor_paths *paths;
    struct buffer row;
};

static void table_free(struct table_writer *table)
{
    buffer_free(&table->row);
}

static void start_row(struct buffer *row, const struct tensor_path *entry)
{
    const struct quantization *quantization = entry->tensor->quantization;
    tsv_span(row, entry->path);
    if (quantization->axis < 0)
        tsv_plain(row, "-");
    else if (quantization->block_rows > 1)
        buffer_printf(row, "%d/%" PRIu64 ",%d/%" PRIu64 "\t", quantization->axis - 1,
                      quantization->block_rows, quantization->axis, quantization->block);
    else if (quantization->block)
        buffer_printf(row, "%d/%" PRIu64 "\t", quantization->axis, quantization->block);
    else
        tsv_number(row, (uint64_t)quantization->axis);
}

/* Blocks have too many to list, so the row tells which tensors hold them. */
static bool print_reference(struct table_writer *table, const struct tensor *holder,
                            struct error *error)
{
    if (!holder) {
        tsv_plain(&table->row, "0");
        return true;
    }
    bool is_inner = holder->set != table->paths->sorted->tensor->set;
    const struct tensor_paths *paths = is_inner ? tensor_paths(holder->set, error) : table->paths;
    if (!paths)
        return false;
    buffer_add_text(&table->row, is_inner ? "graph/constants/" : "variables/");
    tsv_span(&table->row, path_of_tensor(paths, holder));
    return true;
}

/* A row is its scales and then its zero points, some at a time. */
static bool add_part(struct table_writer *table, const struct quantization *quantization,
                     uint64_t part, bool *is_complete, struct error *error)
{
    uint64_t parts = divide_up(quantization->count, NUMBERS_PER_PART) ?: 1;
    *is_complete = quantization->block || part + 1 == 2 * parts;
    if (quantization->block)
        return print_reference(table, quantization->scale_tensor, error) &&
               print_reference(table, quantization->zero_point_tensor, error);
    if (!print_parameters(&table->row, quantization,
                          part < parts ? PARAMETER_SCALE : PARAMETER_ZERO_POINT,
                          part % parts * NUMBERS_PER_PART, error)) {
        if (!error_is_permanent(error))
            return false;
        buffer_add_text(&table->row, part % parts ? ",-" : "-");
    }
    buffer_add_text(&table->row, (part + 1) % parts ? "" : "\t");
    return true;
}

static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    struct table_writer *table = context;
    const struct tensor_path *entry = cursor->row ? &table->paths->sorted[cursor->row - 1] : NULL;
    bool is_complete = true;
    if (!entry) {
        buffer_add_text(&table->row, "path\taxis\tscale\tzero_point\n");
    } else if (entry->tensor->quantization) {
        if (!cursor->part)
            start_row(&table->row, entry);
        if (!add_part(table, entry->tensor->quantization, cursor->part++, &is_complete, error))
            return false;
        if (is_complete)
            tsv_end_row(&table->row);
    }
    if (is_complete)
        *cursor = (struct row_cursor){cursor->row + 1};
    return window_flush(window, &table->row, error);
}

static void *measure_table(const void *model, struct arena *arena, struct error *error)
{
    AUTO(table_free) struct table_writer table = {placed_paths(model, error)};
    return table.paths ? rows_measure(table.paths->count + 1, put_row, &table, arena, error) : NULL;
}

static bool table_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return rows_size(memo_get(subject->model->memo, measure_table, subject->model, error), size);
}

static bool table_read(const struct subject *subject, struct window window, struct error *error)
{
    const struct rows *rows = memo_get(subject->model->memo, measure_table, subject->model, error);
    AUTO(table_free)
    struct table_writer table = {rows ? placed_paths(subject->model, error) : NULL};
    return table.paths && rows_read(rows, put_row, &table, window, error);
}

const struct view quantization_table_view = {.exists = has_scales_to_list,
                                             .size = table_size,
                                             .read = table_read,
                                             .is_costly = true,
                                             .quotes_graph = true};

/* dequantized/PATH.npy */

static bool read_as_floats(const struct tensor *tensor, uint64_t first, size_t count, void *out,
                           enum verification verification, struct error *error)
{
    double reals[REALS_PER_STEP];
    for (size_t done = 0; done < count; done += REALS_PER_STEP) {
        size_t step = MIN(count - done, REALS_PER_STEP);
        if (!reals_read(tensor->stored, first + done, step, reals, error))
            return false;
        for (size_t i = 0; i < step; i++)
            memcpy((char *)out + (done + i) * sizeof(float), &(float){(float)reals[i]},
                   sizeof(float));
    }
    return true;
}

static bool put_dequantized(const struct tensor *tensor, struct window *window, struct error *error)
{
    static const struct storage storage = {.read = read_as_floats};
    if (tensor_has_blocks(tensor))
        return npy_put(tensor, window, error);
    struct tensor real = *tensor;
    real.dtype = DTYPE_FLOAT32;
    real.element_size = sizeof(float);
    real.quantization = NULL;
    real.storage = &storage;
    real.stored = (void *)tensor;
    return npy_put(&real, window, error);
}

static bool is_quantized(const struct subject *subject)
{
    return tensor_can_be_dequantized(subject->tensor);
}

static bool dequantized_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    struct window nothing = {0};
    bool measured = put_dequantized(subject->tensor, &nothing, error);
    *size = nothing.position;
    return measured;
}

static bool dequantized_read(const struct subject *subject, struct window window,
                             struct error *error)
{
    return put_dequantized(subject->tensor, &window, error);
}

const struct view dequantized_view = {
    .exists = is_quantized, .size = dequantized_size, .read = dequantized_read};

/* signatures/KEY/inputs/NAME/scale and zero_point */

static bool is_quantized_port(const struct subject *subject)
{
    return subject->signature_tensor->quantization;
}

static bool render_parameters(const struct subject *subject, struct buffer *out,
                              struct error *error)
{
    const struct quantization *quantization = subject->signature_tensor->quantization;
    for (uint64_t first = 0; first < quantization->count; first += NUMBERS_PER_PART)
        if (!print_parameters(out, quantization, subject->variant, first, error))
            return false;
    buffer_add_char(out, '\n');
    return true;
}

const struct view scale_view = {.exists = is_quantized_port,
                                .render = render_parameters,
                                .variant = PARAMETER_SCALE,
                                .quotes_graph = true};
const struct view zero_point_view = {.exists = is_quantized_port,
                                     .render = render_parameters,
                                     .variant = PARAMETER_ZERO_POINT,
                                     .quotes_graph = true};
