/* summary.txt and problems.txt, for people. */
#include "view/people/summary_text.h"

#include "base/escape.h"
#include "io/file.h"
#include "model/layers.h"
#include "view/people/figures.h"
#include "view/summary.h"
#include "view/views.h"

#define MOST_PROBLEMS_SHOWN 10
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
    if (!format->describe || model->is_unreadable)
        return true;
    return format->describe(model, visit, context, error) || error_is_in_files(error);
}

static bool print_identity(struct buffer *out, const struct model *model, struct screen screen,
                           struct error *error)
{
    AUTO(buffer_free) struct buffer lines = {0};
    if (!describe_model(model, print_line, &lines, error))
        return false;
    print_wrapped(out, buffer_span(&lines), LABEL_WIDTH + 1, screen);
    print_line(out, "Source", span_of(model->source));
    return buffer_ok(&lines, error);
}

static void print_tally(struct buffer *out, enum role role, const struct tally *tally)
{
    uint64_t elements = tally->elements - tally->tied_elements;
    unsigned bits = dtype_bits(dtype_of(tally->dtype));
    uint64_t bytes;
    bool has_size = bits && multiply_fits(elements, bits, &bytes);
    buffer_printf(out, "  %-11s%-13s %9s %17s %18s\n", role_name(role),
                  dtype_name(tally->dtype).text, group_digits(tally->tensors).text,
                  group_digits(elements).text,
                  has_size ? group_digits(divide_up(bytes, 8)).text : "-");
}

static void print_count(struct buffer *out, size_t count, const char *what)
{
    if (count)
        buffer_printf(out, ", %s %s", group_digits(count).text, what);
}

bool print_tallies(struct buffer *out, const struct model *model, struct error *error)
{
    const struct summary *summary = model_summary(model, error);
    if (!summary)
        return false;
    buffer_printf(out, "\n%s %s%s", group_digits(summary->tensor_count).text,
                  model->tensors_are_constants ? "constant" : "tensor",
                  plural(summary->tensor_count));
    print_count(out, summary->partitioned_count, "partitioned");
    print_count(out, summary->quantized_count, "quantized");
    print_count(out, summary->tied_count, "tied to another and not counted twice");
    buffer_add_char(out, '\n');
    if (summary->tensor_count)
        buffer_printf(out, "  %-11s%-13s %9s %17s %18s\n", "role", "dtype", "tensors", "parameters",
                      "bytes");
    for (enum role role = 0; role < ROLE_COUNT; role++)
        for (size_t i = 0; i < summary->roles[role].dtype_count; i++)
            print_tally(out, role, &summary->roles[role].by_dtype[i]);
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
           print_structure(out, model, screen, error) && print_tallies(out, model, error) &&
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
