/* A tensor's stats, and stats.tsv. Numbers have one width, so sizes are known before any is. */
#include "base/real.h"
#include "model/statistics.h"
#include "model/tensor_paths.h"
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

static bool has_statistics(const struct tensor *tensor)
{
    return dtype_is_real_number(tensor_dtype(tensor));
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
    const struct statistics *statistics = tensor_statistics(subject->tensor, error);
    for (size_t i = 0; statistics && i < FIGURES; i++)
        buffer_printf(out, "%-*s%*s\n", LABEL_WIDTH, labels[i], REAL_WIDTH,
                      figure(statistics, i).text);
    return statistics;
}

const struct view stats_view = {.exists = stats_exists, .size = stats_size, .render = stats_render};

#define FIGURES_SIZE (COUNTS * (1 + COUNT_WIDTH) + (FIGURES - COUNTS) * (1 + REAL_WIDTH) + 1)

static bool put_row(void *context, struct row_cursor *cursor, struct window *window,
                    struct error *error)
{
    AUTO(buffer_free) struct buffer text = {0};
    const struct tensor_paths *paths = context;
    if (cursor->row++ == 0) {
        buffer_add_text(&text, "path");
        for (size_t i = 0; i < FIGURES; i++)
            buffer_printf(&text, "\t%s", labels[i]);
    } else {
        const struct tensor_path *entry = &paths->sorted[cursor->row - 2];
        if (!has_statistics(entry->tensor))
            return true;
        window_put(window, entry->path);
        if (!window_wants(window, FIGURES_SIZE)) {
            window_claim(window, FIGURES_SIZE);
            return true;
        }
        const struct statistics *statistics = tensor_statistics(entry->tensor, error);
        if (!statistics)
            return false;
        for (size_t i = 0; i < FIGURES; i++)
            buffer_printf(&text, "\t%*s", i < COUNTS ? COUNT_WIDTH : REAL_WIDTH,
                          figure(statistics, i).text);
    }
    buffer_add_char(&text, '\n');
    return window_flush(window, &text, error);
}

static struct tensor_paths *paths_of(const struct model *model, struct error *error)
{
    const struct tensor_set *set = model_tensors(model, error);
    return set ? (struct tensor_paths *)tensor_paths(set, error) : NULL;
}

static void *measure_table(const void *model, struct arena *arena, struct error *error)
{
    struct tensor_paths *paths = paths_of(model, error);
    return paths ? rows_measure(paths->count + 1, put_row, paths, arena, error) : NULL;
}

static bool table_size(const struct subject *subject, uint64_t *size, struct error *error)
{
    return rows_size(memo_get(subject->model->memo, measure_table, subject->model, error), size);
}

static bool table_read(const struct subject *subject, struct window window, struct error *error)
{
    const struct rows *rows = memo_get(subject->model->memo, measure_table, subject->model, error);
    struct tensor_paths *paths = rows ? paths_of(subject->model, error) : NULL;
    return paths && rows_read(rows, put_row, paths, window, error);
}

const struct view stats_table_view = {.size = table_size, .read = table_read, .is_costly = true};
