/* uses.tsv */
#include "model/use.h"
#include "view/tsv.h"
#include "view/views.h"

static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    AUTO(buffer_free) struct buffer row = {0};
    const struct uses *uses = context;
    uint64_t number = cursor->row++;
    if (!number) {
        window_put(window, SPAN("name\tlayer\top\tkind\taxes\tevidence\n"));
        return true;
    }
    const struct tensor_path *listed = &uses->listed[number - 1];
    const struct use *use = use_of(uses, listed->tensor);
    tsv_span(&row, listed->path);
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
    const struct uses *uses = model_uses(model, error);
    return uses ? rows_measure(uses->count + 1, put_row, (void *)uses, arena, error) : NULL;
}

static bool table_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return rows_size(memo_get(subject->model->memo, measure_table, subject->model, error), size);
}

static bool table_read(const struct subject *subject, struct window window, struct error *error)
{
    const struct rows *rows = memo_get(subject->model->memo, measure_table, subject->model, error);
    const struct uses *uses = rows ? model_uses(subject->model, error) : NULL;
    return uses && rows_read(rows, put_row, (void *)uses, window, error);
}

const struct view uses_table_view = {.size = table_size, .read = table_read, .is_costly = true};
