/* variables.tsv */
#include "model/labels.h"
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
    const struct tensor_set *set = model_tensors(model, error);
    return set && (table->paths = tensor_paths(set, error)) &&
           (table->labels = model_labels(model, error));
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
        else if (!error_is_permanent(error))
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

static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    struct table_writer *table = context;
    struct buffer *row = &table->row;
    if (cursor->row++ == 0) {
        window_put(window, SPAN("path\tdtype\tshape\telements\tcrc32c\trole\tname\tkey\n"));
        return true;
    }
    const struct tensor_path *entry = &table->paths->sorted[cursor->row - 2];
    const struct tensor *tensor = entry->tensor;
    const struct tensor_label *label = &table->labels[tensor_number(tensor)];
    tsv_span(row, entry->path);
    tsv_plain(row, dtype_name(tensor->dtype).text);
    tsv_shape(row, tensor->shape);
    if (tensor->fault && !tensor->elements)
        tsv_plain(row, "-");
    else
        tsv_number(row, tensor->elements);
    if (!window_flush(window, row, error) || !put_crc(tensor, window, error))
        return false;
    buffer_add_char(row, '\t');
    tsv_plain(row, role_name(label->role));
    put_name(row, label->name, entry->path);
    put_name(row, tensor->key, entry->path);
    tsv_end_row(row);
    return window_flush(window, row, error);
}

static void *measure(const void *model, struct arena *arena, struct error *error)
{
    AUTO(table_free) struct table_writer table = {0};
    return table_start(&table, model, error)
               ? rows_measure(table.paths->count + 1, put_row, &table, arena, error)
               : NULL;
}

static bool table_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return rows_size(memo_get(subject->model->memo, measure, subject->model, error), size);
}

static bool table_read(const struct subject *subject, struct window window, struct error *error)
{
    AUTO(table_free) struct table_writer table = {0};
    const struct rows *rows = memo_get(subject->model->memo, measure, subject->model, error);
    return rows && table_start(&table, subject->model, error) &&
           rows_read(rows, put_row, &table, window, error);
}

const struct view variables_table_view = {
    .size = table_size, .read = table_read, .is_costly = true};
