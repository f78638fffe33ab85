#include "tool/diff_shapes.h"

#include "model/json.h"
#include "model/names/selection.h"
#include "model/whole.h"
#include "tool/diff_mending.h"
#include "tool/diff_outline.h"
#include "tool/operand.h"
#include "tool/terminal.h"
#include "view/people/figures.h"

static const char *const misfit_names[] = {
    [CHANGE_SHAPE] = "shape", [CHANGE_ADDED] = "missing", [CHANGE_REMOVED] = "unexpected"};

static int misfit_order(const void *a, const void *b)
{
    const struct pair *first = &((const struct misfit *)a)->pair;
    const struct pair *second = &((const struct misfit *)b)->pair;
    int order = ORDER(((const struct misfit *)a)->is_minor, ((const struct misfit *)b)->is_minor);
    if (!order && first->a.tensor)
        order = shape_compare(first->a.tensor->shape, second->a.tensor->shape);
    if (!order && first->b.tensor)
        order = shape_compare(first->b.tensor->shape, second->b.tensor->shape);
    return order;
}

static bool is_transposed(struct shape a, struct shape b)
{
    return a.rank == 2 && b.rank == 2 && a.dims[0] == b.dims[1] && a.dims[1] == b.dims[0];
}

static void add_misfit(struct text_table *table, const struct folded_name *line)
{
    const struct misfit *misfit = line->members->item;
    const struct pair *pair = &misfit->pair;
    const struct tensor *a = pair->a.tensor;
    const struct tensor *b = pair->b.tensor;
    add_cell(table, misfit_names[pair->change],
             misfit->is_minor ? TINT_FAINT : tint_of_change(pair->change));
    buffer_add_span(&table->text, line->text);
    end_cell(table, TINT_NONE);
    if (a) {
        shape_print(&table->text, a->shape);
        buffer_add_text(&table->text, b ? " in A, " : " in A");
    }
    if (b) {
        shape_print(&table->text, b->shape);
        buffer_add_text(&table->text, " in B");
    }
    if (a && b && is_transposed(a->shape, b->shape))
        buffer_add_text(&table->text, ": transposed");
    buffer_add_text(&table->text, misfit->is_minor ? "; no weight" : "");
    end_cell(table, TINT_NONE);
    end_row(table);
}

static bool add_misfits(struct text_table *table, const struct fit *fit, enum change change,
                        struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct foldable *members = ARENA_NEW(&scratch, struct foldable, fit->misfit_count, error);
    if (!members)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < fit->misfit_count; i++) {
        const struct misfit *misfit = &fit->misfits[i];
        if (misfit->pair.change == change)
            members[count++] = (struct foldable){.name = pair_path(&misfit->pair), .item = misfit};
    }
    struct folded_names lines;
    struct selection_rules rules = {.of_lines = misfit_order};
    if (!fold_selection(members, count, rules, &lines, &scratch, error))
        return false;
    for (size_t i = 0; i < lines.count; i++)
        add_misfit(table, &lines.items[i]);
    return true;
}

static void print_count(struct buffer *out, const struct fit *fit, enum change change,
                        const char *what)
{
    size_t count = 0;
    for (size_t i = 0; i < fit->misfit_count; i++)
        count += fit->misfits[i].pair.change == change && !fit->misfits[i].is_minor;
    if (count)
        buffer_printf(out, "; %s %s", group_digits(count).text, what);
}

static void print_total(struct buffer *out, const struct fit *fit)
{
    bool are_all = fit->misfit_count == fit->minor_count && fit->fitting > 1;
    if (fit_needs_renaming(fit))
        buffer_add_text(out, are_all ? "Once renamed, all " : "Once renamed, ");
    else if (are_all)
        buffer_add_text(out, "All ");
    buffer_printf(out, "%s %s in %s and shape", group_digits(fit->fitting).text,
                  fit->fitting == 1 ? "weight agrees" : "weights agree",
                  fit->loading == LOADING_BY_NAME ? "name" : "path");
    print_count(out, fit, CHANGE_SHAPE, "of another shape");
    print_count(out, fit, CHANGE_ADDED, "missing from A");
    print_count(out, fit, CHANGE_REMOVED, "unexpected by B");
    buffer_add_char(out, '.');
    if (fit->minor_count)
        buffer_printf(out, " A strict load may mind the %s other tensor%s that only one side has.",
                      group_digits(fit->minor_count).text, plural(fit->minor_count));
}

struct report {
    struct fit fit;
    const struct model *a;
    struct buffer command;
    const char *broken_side; /* the first that is not whole; or NULL */
    bool agree;
};

static void report_free(struct report *report)
{
    buffer_free(&report->command);
}

/* The command stays on one line, to be copied. */
static void print_mending(struct buffer *out, const struct report *report, struct screen screen)
{
    AUTO(buffer_free) struct buffer advice = {0};
    print_mending_advice(&advice, &report->fit, report->a);
    print_wrapped(out, buffer_span(&advice), 0, screen);
    out->failed |= advice.failed;
    if (report->command.size) {
        buffer_add_text(out, "  ");
        print_tinted(out, buffer_span(&report->command), TINT_BOLD, screen);
        buffer_add_char(out, '\n');
    }
    buffer_add_char(out, '\n');
}

static bool print_report(struct buffer *out, const struct report *report, struct error *error)
{
    const struct fit *fit = &report->fit;
    struct screen screen = output_screen();
    AUTO(buffer_free) struct buffer total = {0};
    AUTO(text_table_free) struct text_table table = diff_table();
    if (!add_misfits(&table, fit, CHANGE_SHAPE, error) ||
        !add_misfits(&table, fit, CHANGE_ADDED, error) ||
        !add_misfits(&table, fit, CHANGE_REMOVED, error))
        return false;
    if (fit_needs_renaming(fit))
        print_mending(out, report, screen);
    print_table(out, &table, screen);
    print_total(&total, fit);
    if (report->broken_side)
        buffer_printf(&total, " But %s is not whole, and so will not load.", report->broken_side);
    print_wrapped(out, buffer_span(&total), 0, screen);
    return buffer_ok(&total, error);
}

static json_t *json_shape_of(const struct tensor *tensor)
{
    return tensor ? json_shape(tensor->shape) : json_null();
}

static json_t *json_misfits(const struct fit *fit, bool minor_ones)
{
    json_t *list = json_array();
    for (size_t i = 0; i < fit->misfit_count; i++) {
        const struct pair *pair = &fit->misfits[i].pair;
        if (fit->misfits[i].is_minor != minor_ones)
            continue;
        json_t *item = json_pack("{so ss so so}", "name", json_name(pair_path(pair)), "change",
                                 misfit_names[pair->change], "a", json_shape_of(pair->a.tensor),
                                 "b", json_shape_of(pair->b.tensor));
        list = json_with_item(list, item);
    }
    return list;
}

static json_t *json_prefix(const struct report *report)
{
    const struct fit *fit = &report->fit;
    if (!fit_needs_renaming(fit))
        return json_null();
    json_t *command = report->command.size ? json_name(buffer_span(&report->command)) : json_null();
    return json_pack("{so so so}", "a", json_name(fit->prefixes.a), "b", json_name(fit->prefixes.b),
                     "command", command);
}

static bool print_report_as_json(struct buffer *out, const struct report *report,
                                 struct error *error)
{
    json_t *whole =
        json_pack("{sb so so so}", "agree", report->agree, "prefix", json_prefix(report), "weights",
                  json_misfits(&report->fit, false), "others", json_misfits(&report->fit, true));
    return json_print(out, whole, error);
}

enum outcome compare_shapes(const struct invocation *invocation, bool by_name, bool json)
{
    struct error error;
    AUTO(model_release) struct model *a = open_operand(invocation, 0, &error);
    AUTO(model_release) struct model *b = a ? open_operand(invocation, 1, &error) : NULL;
    AUTO(arena_free) struct arena arena = {0};
    AUTO(report_free) struct report report = {.a = a};
    const struct fit *fit = &report.fit;
    if (!b || !find_fit(&report.fit, a, b, by_name, &arena, &error))
        return give_up(&error);
    bool has_misfits = fit->misfit_count > fit->minor_count;
    if (!fit->fitting && !has_misfits) {
        say("neither %s nor %s has weights; smtool diff compares their other tensors",
            invocation->operands[0], invocation->operands[1]);
        return OUTCOME_TROUBLE;
    }
    if (!model_require_whole(a, &error))
        report.broken_side = "A";
    else if (!model_require_whole(b, &error))
        report.broken_side = "B";
    report.agree = !report.broken_side && !has_misfits && (by_name || !fit_needs_renaming(fit));
    print_mending_command(&report.command, fit, a, invocation);

    AUTO(buffer_free) struct buffer out = {0};
    bool is_made =
        json ? print_report_as_json(&out, &report, &error) : print_report(&out, &report, &error);
    if (!is_made || !buffer_ok(&report.command, &error) || !print_buffer(&out, &error))
        return give_up(&error);
    if (report.broken_side)
        return OUTCOME_TROUBLE;
    return report.agree ? OUTCOME_FINE : OUTCOME_PROBLEMS;
}
