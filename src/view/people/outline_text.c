/* outline.txt, and the outline in summary.txt. */
#include "model/whole.h"
#include "view/people/figures.h"
#include "view/people/outline.h"
#include "view/people/summary_text.h"
#include "view/people/text_table.h"
#include "view/views.h"

#define INDENT 2
#define OUTLINE_COLUMNS                                                                            \
    {                                                                                              \
        COLUMN_NAME, COLUMN_TEXT, COLUMN_NUMBER, COLUMN_PROSE                                      \
    }

static void add_name(struct text_table *table, const struct outline_row *row, size_t margin)
{
    buffer_add_repeated(&table->text, ' ', margin + INDENT * (size_t)row->headed.depth);
    buffer_add_span(&table->text, row->headed.name.text);
    end_cell(table, TINT_NONE);
}

static void add_heading(struct text_table *table, const struct outline_row *row, bool is_closed)
{
    if (is_closed)
        buffer_printf(&table->text, "%s tensors", group_digits(row->headed.name.count).text);
    end_cell(table, TINT_NONE);
    add_cell(table, brief_count(row->elements).text, TINT_NONE);
    end_row(table);
}

static void add_tensors(struct text_table *table, const struct outline_row *row)
{
    const struct outline_entry *first = entry_of(&row->headed.name, 0);
    print_tensor_type(&table->text, first->tensor);
    end_cell(table, TINT_NONE);
    add_cell(table, first->tied_to.size ? "" : brief_count(row->elements).text, TINT_NONE);
    print_row_remark(&table->text, row);
    end_cell(table, TINT_NONE);
    end_row(table);
}

static void add_row(struct text_table *table, const struct outline_row *row, size_t margin,
                    bool may_close)
{
    add_name(table, row, margin);
    if (row->headed.children)
        add_heading(table, row, may_close && row->is_closed);
    else
        add_tensors(table, row);
}

static bool render_outline(const struct subject *subject, struct buffer *out, struct error *error)
{
    AUTO(text_table_free) struct text_table table = {.kinds = OUTLINE_COLUMNS};
    const struct outline *outline = model_outline(subject->model, error);
    if (!outline)
        return false;
    for (size_t i = 0; i < outline->count; i++) {
        const struct outline_section *section = &outline->sections[i];
        if (i) {
            add_cell(&table, "", TINT_NONE);
            end_row(&table);
        }
        if (section->role != ROLE_WEIGHT) {
            add_cell(&table, section->title, TINT_NONE);
            end_row(&table);
        }
        for (size_t n = 0; n < section->count; n++)
            add_row(&table, &section->rows[n], 0, false);
    }
    print_table(out, &table, NO_SCREEN);
    if (model_require_listed(subject->model, error))
        return true;
    buffer_add_text(out, "The model may have more tensors than these; see problems.txt.\n");
    return error_is_in_files(error);
}

const struct view outline_view = {.render = render_outline, .is_costly = true};

/* The next row that no closed heading hides. */
static size_t next_shown(const struct outline_section *section, size_t n)
{
    const struct outline_row *row = &section->rows[n++];
    while (row->is_closed && n < section->count &&
           section->rows[n].headed.depth > row->headed.depth)
        n++;
    return n;
}

bool print_short_outline(struct buffer *out, const struct model *model, struct screen screen,
                         struct error *error)
{
    AUTO(text_table_free) struct text_table table = {.kinds = OUTLINE_COLUMNS};
    const struct outline *outline = model_outline(model, error);
    if (!outline || !outline->count)
        return outline;
    const struct outline_section *section = &outline->sections[0];
    size_t n = 0;
    size_t shown = 0;
    for (; n < section->count && shown < ROWS_ON_A_SCREEN; n = next_shown(section, n)) {
        add_row(&table, &section->rows[n], INDENT, true);
        shown++;
    }
    buffer_printf(out, "\n%s\n", section->title);
    print_table(out, &table, screen);
    if (shown < section->count)
        buffer_printf(out, "  and %s more lines in outline.txt\n",
                      group_digits(section->count - shown).text);
    return true;
}
