/* uses.tsv */
#include "model/names/placed.h"
#include "model/use.h"
#include "view/tsv.h"
#include "view/views.h"

struct table_writer {
    const struct uses *uses;
    const struct tensor_paths *paths;
};

static bool table_start(struct table_writer *table, const struct model *model, struct error *error)
{
    table->uses = model_uses(model, error);
    table->paths = table->uses ? placed_by_name_paths(model, error) : NULL;
    return table->paths;
}

static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    AUTO(buffer_free) struct buffer row = {0};
    const struct table_writer *table = context;
    const struct uses *uses = table->uses;
    uint64_t number = cursor->row++;
    if (!number) {
        window_put(window, SPAN("name\tlayer\top\tkind\taxes\tevidence\n"));
        return true;
    }
    const struct tensor_path *listed = &uses->listed[number - 1];
    const struct use *use = use_of(uses, listed->tensor);
    bool is_by_name = listed->tensor->set == uses->tensors;
    tsv_span(&row, is_by_name ? path_of_tensor(table->paths, listed->tensor) : listed->path);
    tsv_name(&row, use->layer);
    tsv_plain(&row, layer_op_name(use->op));
    tsv_plain(&row, use_kind_name(use->kind));
    axes_print(&row, use->axes);
    buffer_add_char(&row, '\t');
    tsv_plain(&row, evidence_name(use->evidence));
    tsv_end_row(&row);
    return window_flush(window, &row, error);
}

static void *measure_table(const void *model, struct arena *arena, struct error *error)
{
    struct table_writer table;
    if (!table_start(&table, model, error))
        return NULL;
    return rows_measure(table.uses->count + 1, put_row, &table, arena, error);
}

static bool table_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return rows_size(memo_get(subject->model->memo, measure_table, subject->model, error), size);
}

static bool table_read(const struct subject *subject, struct window window, struct error *error)
{
    const struct rows *rows = memo_get(subject->model->memo, measure_table, subject->model, error);
    struct table_writer table;
    return rows && table_start(&table, subject->model, error) &&
           rows_read(rows, put_row, &table, window, error);
}

const struct view uses_table_view = {.size = table_size, .read = table_read, .is_costly = true};
