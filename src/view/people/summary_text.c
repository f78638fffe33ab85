/* summary.txt and problems.txt, for people. */
#include "view/people/summary_text.h"

#include "base/escape.h"
#include "io/file.h"
#include "model/layers.h"
#include "view/people/figures.h"
#include "view/people/text_table.h"
#include "view/summary.h"
#include "view/views.h"

#define MOST_PROBLEMS_SHOWN 5
#define LABEL_WIDTH 12
#define USUAL_WIDTH 80

static void print_line(void *out, const char *label, struct span value)
{
    buffer_printf(out, "%-*s ", LABEL_WIDTH, label);
    escape(out, value, ESCAPE_TERMINAL);
    buffer_add_char(out, '\n');
}

bool describe_model(const struct model *model, fact_visitor *visit, void *context,
                    struct error *error)
{
    const struct format *format = model->location.format;
    visit(context, "Format", span_of(model->title));
    visit(context, "Size", span_of(brief_bytes(model->stored_bytes).text));
    if (format->describe && !model->is_unreadable &&
        !format->describe(model, visit, context, error) && !error_is_in_files(error))
        return false;
    const struct fact *recipe = BUFFER_ITEMS(&model->recipe, struct fact);
    for (size_t i = 0; i < BUFFER_COUNT(&model->recipe, struct fact); i++)
        visit(context, recipe[i].label, recipe[i].value);
    return true;
}

static bool print_identity(struct buffer *out, const struct model *model, struct screen screen,
                           struct error *error)
{
    AUTO(buffer_free) struct buffer lines = {0};
    if (!describe_model(model, print_line, &lines, error))
        return false;
    print_wrapped(out, buffer_span(&lines), LABEL_WIDTH + 1, screen);
    lines.size = 0;
    print_line(&lines, "Source", span_of(model->source));
    print_shortened(out, buffer_span(&lines), screen.width);
    return buffer_ok(&lines, error);
}

static void add_tally(struct text_table *table, enum role role, const struct tally *tally)
{
    uint64_t elements = tally->elements - tally->tied_elements;
    const struct dtype *dtype = dtype_of(tally->dtype);
    unsigned width = dtype_bits(dtype);
    uint64_t bits = 0;
    bool has_size = width && multiply_fits(elements, width, &bits);
    uint64_t bytes =
        dtype->block.elements ? dtype_stored_size(dtype, elements) : divide_up(bits, 8);
    buffer_printf(&table->text, "  %s", role_name(role));
    end_cell(table, TINT_NONE);
    add_cell(table, dtype_name(tally->dtype).text, TINT_NONE);
    add_cell(table, group_digits(tally->tensors).text, TINT_NONE);
    add_cell(table, group_digits(elements).text, TINT_NONE);
    add_cell(table, has_size ? group_digits(bytes).text : "-", TINT_NONE);
    end_row(table);
}

static void print_tally_table(struct buffer *out, const struct summary *summary,
                              struct screen screen)
{
    AUTO(text_table_free)
    struct text_table table = {
        .kinds = {COLUMN_TEXT, COLUMN_TEXT, COLUMN_NUMBER, COLUMN_NUMBER, COLUMN_NUMBER}};
    add_titles(&table, WORDS("  role", "dtype", "tensors", "parameters", "bytes"));
    for (enum role role = 0; role < ROLE_COUNT; role++)
        for (size_t i = 0; i < summary->roles[role].dtype_count; i++)
            add_tally(&table, role, &summary->roles[role].by_dtype[i]);
    print_table(out, &table, screen);
}

static void print_count(struct buffer *out, size_t count, const char *what)
{
    if (count)
        buffer_printf(out, ", %s %s", group_digits(count).text, what);
}

bool print_tallies(struct buffer *out, const struct model *model, struct screen screen,
                   struct error *error)
{
    const struct summary *summary = model_summary(model, error);
    if (!summary)
        return false;
    buffer_printf(out, "\n%s %s%s", group_digits(summary->tensor_count).text,
                  model->tensors_are_constants ? "constant" : "tensor",
                  plural(summary->tensor_count));
    print_count(out, summary->partitioned_count, "partitioned");
    print_count(out, summary->quantized_count, "quantized");
    print_count(out, summary->tied_count, "tied and counted once");
    buffer_add_char(out, '\n');
    if (summary->tensor_count)
        print_tally_table(out, summary, screen);
    return true;
}

static bool print_first_problems(struct buffer *out, const struct model *model,
                                 struct screen screen, struct error *error)
{
    AUTO(buffer_free) struct buffer lines = {0};
    const struct problems *problems = model_problems(model, error);
    if (!problems)
        return false;
    size_t count = problems_count(problems);
    for (size_t i = 0; i < MIN(count, MOST_PROBLEMS_SHOWN); i++)
        buffer_printf(&lines, "  %s\n", problem_at(problems, i)->message);
    if (count > MOST_PROBLEMS_SHOWN)
        buffer_printf(&lines, "  and %zu more in problems.txt\n", count - MOST_PROBLEMS_SHOWN);
    buffer_add_text(out, count ? "\nProblems\n" : "");
    print_wrapped(out, buffer_span(&lines), 4, screen);
    return buffer_ok(&lines, error);
}

/* Keras's layers say more than the names of their weights would. */
static bool print_structure(struct buffer *out, const struct model *model, struct screen screen,
                            struct error *error)
{
    if (!print_layers(out, model, screen, error))
        return false;
    const struct layers *layers = model_layers(model, error);
    if (layers && layers->model_class.size && layers->count)
        return true;
    if (screen.width == ANY_WIDTH)
        screen.width = USUAL_WIDTH;
    return print_short_outline(out, model, screen, error);
}

bool print_summary(struct buffer *out, const struct model *model, struct screen screen,
                   struct error *error)
{
    return print_identity(out, model, screen, error) &&
           print_structure(out, model, screen, error) && print_tallies(out, model, screen, error) &&
           print_signatures(out, model, screen, error) &&
           print_first_problems(out, model, screen, error);
}

static bool render_summary(const struct subject *subject, struct buffer *out, struct error *error)
{
    return print_summary(out, subject->model, NO_SCREEN, error);
}

static bool render_problems(const struct subject *subject, struct buffer *out, struct error *error)
{
    const struct problems *problems = model_problems(subject->model, error);
    for (size_t i = 0; problems && i < problems_count(problems); i++)
        buffer_printf(out, "%s\n", problem_at(problems, i)->message);
    for (size_t i = 0; problems && i < model_file_count(subject->model); i++) {
        struct error change;
        const struct source *file = model_file(subject->model, i);
        const struct source *before = i ? model_file(subject->model, i - 1) : NULL;
        bool shares_file = before && before->device == file->device && before->inode == file->inode;
        if (!shares_file && !file_check_unchanged(file, &change))
            buffer_printf(out, "%s\n", change.message);
    }
    return problems;
}

const struct view summary_text_view = {.render = render_summary, .is_costly = true};
const struct view problems_view = {.render = render_problems, .is_live = true, .is_costly = true};
