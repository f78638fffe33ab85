/* variables.tsv and shapes.tsv */
#include "base/thread.h"
#include "model/names/placed.h"
#include "view/tsv.h"
#include "view/views.h"

#define CRC_DIGITS 8

struct table_writer {
    const struct tensor_paths *paths;
    const struct tensor_label *labels;
    struct buffer row;
};

static void table_free(struct table_writer *table)
{
    buffer_free(&table->row);
}

static bool table_start(struct table_writer *table, const struct model *model, struct error *error)
{
    return (table->paths = placed_paths(model, error)) &&
           (table->labels = model_labels_for_display(model, error));
}

/* It has one width, so it is worked out only if it is read. */
static bool put_crc(const struct tensor *tensor, struct window *window, struct error *error)
{
    char digits[CRC_DIGITS] = {'-', '-', '-', '-', '-', '-', '-', '-'};
    uint32_t crc;
    if (window_wants(window, CRC_DIGITS)) {
        if (tensor_crc32c(tensor, &crc, error))
            for (int i = CRC_DIGITS - 1; i >= 0; i--, crc >>= 4)
                digits[i] = "0123456789abcdef"[crc & 15];
        else if (!error_is_in_files(error))
            return false;
    }
    window_put(window, (struct span){digits, CRC_DIGITS});
    return true;
}

/* In a name-based checkpoint most names are their path, which has nothing left to escape. */
static void put_name(struct buffer *row, struct span name, struct span path)
{
    if (name.data == path.data)
        tsv_span(row, path);
    else
        tsv_name(row, name);
}

static const struct tensor_path *next_entry(const struct table_writer *table,
                                            struct row_cursor *cursor)
{
    return cursor->row++ ? &table->paths->sorted[cursor->row - 2] : NULL;
}

static void add_extent(struct buffer *row, const struct tensor *tensor)
{
    tsv_plain(row, dtype_name(tensor->dtype).text);
    tsv_shape(row, tensor->shape);
    if (tensor->fault && !tensor->elements)
        tsv_plain(row, "-");
    else
        tsv_number(row, tensor->elements);
}

static bool put_variable(void *context, struct row_cursor *cursor, struct window *window,
                         struct error *error)
{
    struct table_writer *table = context;
    struct buffer *row = &table->row;
    const struct tensor_path *entry = next_entry(table, cursor);
    if (!entry) {
        window_put(window, SPAN("path\tdtype\tshape\telements\tcrc32c\trole\tname\tkey\n"));
        return true;
    }
    const struct tensor *tensor = entry->tensor;
    const struct tensor_label *label = &table->labels[tensor_number(tensor)];
    tsv_span(row, entry->path);
    add_extent(row, tensor);
    if (!window_flush(window, row, error) || !put_crc(tensor, window, error))
        return false;
    buffer_add_char(row, '\t');
    tsv_plain(row, role_name(label->role));
    put_name(row, label->name, entry->path);
    put_name(row, tensor->key, entry->path);
    tsv_end_row(row);
    return window_flush(window, row, error);
}

#define SIZE_UNKNOWN UINT64_MAX

/* Remembered even if it is unknown, since the table has to keep its size. */
static void *size_of_strings(const void *tensor, struct arena *arena, struct error *error)
{
    uint64_t *size = ARENA_NEW(arena, uint64_t, 1, error);
    if (!size || tensor_size(tensor, size, error))
        return size;
    *size = SIZE_UNKNOWN;
    return error_is_in_files(error) ? size : NULL;
}

static bool add_size(struct buffer *row, const struct tensor *tensor, struct error *error)
{
    uint64_t size = dtype_stored_size(tensor_dtype(tensor), tensor->elements);
    if (tensor->fault && !size) {
        size = SIZE_UNKNOWN;
    } else if (!tensor->element_size) {
        const uint64_t *measured = memo_get(tensor->set->memo, size_of_strings, tensor, error);
        if (!measured)
            return false;
        size = *measured;
    }
    if (size == SIZE_UNKNOWN)
        tsv_plain(row, "-");
    else
        tsv_number(row, size);
    return true;
}

static bool put_shape(void *context, struct row_cursor *cursor, struct window *window,
                      struct error *error)
{
    struct table_writer *table = context;
    struct buffer *row = &table->row;
    const struct tensor_path *entry = next_entry(table, cursor);
    if (!entry) {
        window_put(window, SPAN("path\tname\trole\tdtype\tshape\telements\tbytes\n"));
        return true;
    }
    const struct tensor_label *label = &table->labels[tensor_number(entry->tensor)];
    tsv_span(row, entry->path);
    put_name(row, label->name, entry->path);
    tsv_plain(row, role_name(label->role));
    add_extent(row, entry->tensor);
    if (!add_size(row, entry->tensor, error))
        return false;
    tsv_end_row(row);
    return window_flush(window, row, error);
}

/* Either takes a pass over all tensors, and neither needs the other. */
static bool prepare_paths_or_labels(void *model, size_t job, struct error *error)
{
    if (job == 0)
        return placed_paths(model, error);
    return model_labels_for_display(model, error);
}

static void *measure(const struct model *model, row_function *put, struct arena *arena,
                     struct error *error)
{
    if (!parallel_for(2, prepare_paths_or_labels, (void *)model, error))
        return NULL;
    AUTO(table_free) struct table_writer table = {0};
    return table_start(&table, model, error)
               ? rows_measure(table.paths->count + 1, put, &table, arena, error)
               : NULL;
}

static void *measure_variables(const void *model, struct arena *arena, struct error *error)
{
    return measure(model, put_variable, arena, error);
}

static void *measure_shapes(const void *model, struct arena *arena, struct error *error)
{
    return measure(model, put_shape, arena, error);
}

/* By a view's variant. */
static const struct {
    memo_builder *measure;
    row_function *put;
} tables[] = {{measure_variables, put_variable}, {measure_shapes, put_shape}};

static const struct rows *rows_of(const struct subject *subject, struct error *error)
{
    return memo_get(subject->model->memo, tables[subject->variant].measure, subject->model, error);
}

static bool table_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return rows_size(rows_of(subject, error), size);
}

static bool table_read(const struct subject *subject, struct window window, struct error *error)
{
    AUTO(table_free) struct table_writer table = {0};
    const struct rows *rows = rows_of(subject, error);
    return rows && table_start(&table, subject->model, error) &&
           rows_read(rows, tables[subject->variant].put, &table, window, error);
}

const struct view variables_table_view = {
    .size = table_size, .read = table_read, .is_costly = true};
const struct view shapes_table_view = {
    .size = table_size, .read = table_read, .variant = 1, .is_costly = true};
