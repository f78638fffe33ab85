/* A tensor's stats, and stats.tsv. Numbers have one width, so sizes are known before any is. */
#include "base/real.h"
#include "model/names/placed.h"
#include "tensor/statistics.h"
#include "view/tsv.h"
#include "view/views.h"

#include <inttypes.h>
#include <stdio.h>

#define FIGURES 8
#define COUNTS 3       /* the first figures are counts */
#define COUNT_WIDTH 16 /* enough for the limit on a tensor's size */
#define REAL_WIDTH 24
#define LABEL_WIDTH 6

static const char *const labels[FIGURES] = {"nan", "inf",  "zeros", "min",
                                            "max", "mean", "std",   "l2"};

static struct real_text figure(const struct statistics *statistics, size_t which)
{
    struct real_text text = {"-"};
    uint64_t counts[COUNTS] = {statistics->nan, statistics->inf, statistics->zeros};
    double reals[] = {statistics->min, statistics->max, statistics->mean, statistics->std,
                      statistics->l2};
    if (which < COUNTS)
        snprintf(text.text, sizeof text.text, "%" PRIu64, counts[which]);
    else if (statistics->finite)
        text = double_shortest(reals[which - COUNTS]);
    return text;
}

/* One whose type is lost to damage counts, or the table would pass for complete without it. */
static bool has_statistics(const struct tensor *tensor)
{
    return dtype_is_real_number(tensor_dtype(tensor)) ||
           (tensor->dtype == DTYPE_INVALID && tensor_is_damaged(tensor));
}

static bool stats_exists(const struct subject *subject)
{
    return has_statistics(subject->tensor);
}

static bool stats_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    *size = (uint64_t)FIGURES * (LABEL_WIDTH + REAL_WIDTH + 1);
    return true;
}

static bool stats_render(const struct subject *subject, struct buffer *out, struct error *error)
{
    struct statistics statistics;
    bool read = tensor_statistics(subject->tensor, &statistics, error);
    for (size_t i = 0; read && i < FIGURES; i++)
        buffer_printf(out, "%-*s%*s\n", LABEL_WIDTH, labels[i], REAL_WIDTH,
                      figure(&statistics, i).text);
    return read;
}

const struct view stats_view = {.exists = stats_exists, .size = stats_size, .render = stats_render};

#define FIGURES_SIZE (COUNTS * (1 + COUNT_WIDTH) + (FIGURES - COUNTS) * (1 + REAL_WIDTH))

struct table_writer {
    const struct tensor_paths *paths;
    const struct tensor_label *labels;
};

static bool table_start(struct table_writer *table, const struct model *model, struct error *error)
{
    return (table->paths = placed_paths(model, error)) &&
           (table->labels = model_labels_for_display(model, error));
}

static bool add_figures(struct buffer *row, const struct tensor *tensor, struct error *error)
{
    struct statistics statistics;
    bool read = tensor_statistics(tensor, &statistics, error);
    for (size_t i = 0; read && i < FIGURES; i++)
        buffer_printf(row, "\t%*s", i < COUNTS ? COUNT_WIDTH : REAL_WIDTH,
                      figure(&statistics, i).text);
    return read;
}

static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    AUTO(buffer_free) struct buffer row = {0};
    const struct table_writer *table = context;
    if (cursor->row++ == 0) {
        buffer_add_text(&row, "path");
        for (size_t i = 0; i < FIGURES; i++)
            buffer_printf(&row, "\t%s", labels[i]);
        buffer_add_text(&row, "\tname\trole\n");
        return window_flush(window, &row, error);
    }

    const struct tensor_path *entry = &table->paths->sorted[cursor->row - 2];
    const struct tensor_label *label = &table->labels[tensor_number(entry->tensor)];
    if (!has_statistics(entry->tensor))
        return true;
    window_put(window, entry->path);
    if (!window_wants(window, FIGURES_SIZE))
        window_claim(window, FIGURES_SIZE);
    else if (!add_figures(&row, entry->tensor, error))
        return false;
    buffer_add_char(&row, '\t');
    tsv_name(&row, label->name);
    tsv_plain(&row, role_name(label->role));
    tsv_end_row(&row);
    return window_flush(window, &row, error);
}

static void *measure_table(const void *model, struct arena *arena, struct error *error)
{
    struct table_writer table;
    return table_start(&table, model, error)
               ? rows_measure(table.paths->count + 1, put_row, &table, arena, error)
               : NULL;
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

const struct view stats_table_view = {.size = table_size, .read = table_read, .is_costly = true};
