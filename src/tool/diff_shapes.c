#include "tool/diff_shapes.h"

#include "analysis/diff/fit.h"
#include "base/escape.h"
#include "model/json.h"
#include "model/names/selection.h"
#include "model/whole.h"
#include "tool/diff_outline.h"
#include "tool/operand.h"
#include "tool/terminal.h"
#include "view/people/figures.h"

#include <ctype.h>

static const char *const misfit_names[] = {
    [CHANGE_SHAPE] = "shape", [CHANGE_ADDED] = "missing", [CHANGE_REMOVED] = "unexpected"};

static bool needs_quotes(struct span word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!isalnum((uint8_t)word.data[i]) && !strchr("_./+,:@%=-", word.data[i]))
            return true;
    return span_starts_with(word, "="); /* zsh would look for a command */
}

/* Takes the word out of its buffer. */
static void add_shell_word(struct buffer *out, struct buffer *word)
{
    const char *quote = needs_quotes(buffer_span(word)) ? "'" : "";
    buffer_printf(out, " %s", quote);
    for (size_t i = 0; i < word->size; i++) {
        if (word->data[i] == '\'')
            buffer_add_text(out, "'\\'");
        buffer_add_char(out, word->data[i]);
    }
    buffer_add_text(out, quote);
    out->failed |= word->failed;
    word->size = 0;
}

static void add_rename(struct buffer *out, struct span old, struct span new)
{
    AUTO(buffer_free) struct buffer word = {0};
    buffer_add_text(out, " --rename");
    buffer_add_span(&word, old);
    buffer_add_char(&word, '=');
    buffer_add_span(&word, new);
    add_shell_word(out, &word);
}

static void add_keep(struct buffer *out, struct span prefix)
{
    AUTO(buffer_free) struct buffer word = {0};
    buffer_add_text(out, " --keep");
    for (size_t i = 0; i < prefix.size; i++) {
        buffer_add_text(&word, strchr("*?[", prefix.data[i]) ? "\\" : "");
        buffer_add_char(&word, prefix.data[i]);
    }
    buffer_add_char(&word, '*');
    add_shell_word(out, &word);
}

/* The copy is in the model's own format, if smfs writes that. */
static const char *name_for_copy(const struct model *model)
{
    const struct format *format = model->location.format;
    if (format->writer_for && format->writer_for("renamed.ckpt"))
        return "renamed.ckpt";
    if (format->writer_for && format->writer_for("renamed.npz"))
        return "renamed.npz";
    return "renamed.safetensors";
}

static void print_command(struct buffer *out, const struct fit *fit, const struct model *model,
                          const char *operand)
{
    AUTO(buffer_free) struct buffer word = {0};
    buffer_add_text(out, "smtool edit");
    escape(&word, span_of(operand), ESCAPE_TERMINAL);
    add_shell_word(out, &word);
    buffer_printf(out, " %s", name_for_copy(model));
    if (fit->sheds_optimizer)
        add_keep(out, fit->prefixes.a);
    add_rename(out, fit->prefixes.a, fit->prefixes.b);
    for (size_t i = 0; i < fit->kept_count; i++)
        add_rename(out, fit->kept[i].with_prefix, fit->kept[i].name);
}

static void print_prefixes(struct buffer *out, const struct fit *fit)
{
    struct scopes prefixes = fit->prefixes;
    buffer_printf(out, "%s name%s ", group_digits(fit->renamed).text,
                  fit->renamed == 1 ? " starts" : "s start");
    if (prefixes.a.size)
        buffer_printf(out, "with \"%s\" in A", show(prefixes.a).text);
    if (prefixes.b.size)
        buffer_printf(out, "%swith \"%s\" in B", prefixes.a.size ? ", and " : "",
                      show(prefixes.b).text);
    if (!prefixes.a.size || !prefixes.b.size)
        buffer_printf(out, ", and not in %s", prefixes.a.size ? "B" : "A");
    buffer_add_text(out, ". This mends them:");
}

static int misfit_order(const void *a, const void *b)
{
    const struct pair *first = a;
    const struct pair *second = b;
    int order = 0;
    if (first->a.tensor)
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
    const struct pair *pair = line->members->item;
    const struct tensor *a = pair->a.tensor;
    const struct tensor *b = pair->b.tensor;
    add_cell(table, misfit_names[pair->change], tint_of_change(pair->change));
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
        const struct pair *pair = &fit->misfits[i];
        if (pair->change == change)
            members[count++] = (struct foldable){.name = pair_path(pair), .item = pair};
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
        count += fit->misfits[i].change == change;
    if (count)
        buffer_printf(out, "; %s %s", group_digits(count).text, what);
}

static void print_total(struct buffer *out, const struct fit *fit)
{
    if (fit->misfit_count || fit->fitting == 1)
        buffer_add_text(out, fit_needs_renaming(fit) ? "Once renamed, " : "");
    else
        buffer_add_text(out, fit_needs_renaming(fit) ? "Once renamed, all " : "All ");
    buffer_printf(out, "%s %s in name and shape", group_digits(fit->fitting).text,
                  fit->fitting == 1 ? "weight agrees" : "weights agree");
    print_count(out, fit, CHANGE_SHAPE, "of another shape");
    print_count(out, fit, CHANGE_ADDED, "missing from A");
    print_count(out, fit, CHANGE_REMOVED, "unexpected by B");
    buffer_add_char(out, '.');
}

/* The command stays on one line, to be copied. */
static bool print_fit(struct buffer *out, const struct fit *fit, struct span command,
                      struct error *error)
{
    struct screen screen = output_screen();
    AUTO(buffer_free) struct buffer sentence = {0};
    AUTO(text_table_free) struct text_table table = diff_table();
    if (!add_misfits(&table, fit, CHANGE_SHAPE, error) ||
        !add_misfits(&table, fit, CHANGE_ADDED, error) ||
        !add_misfits(&table, fit, CHANGE_REMOVED, error))
        return false;
    if (command.size) {
        print_prefixes(&sentence, fit);
        print_wrapped(out, buffer_span(&sentence), 0, screen);
        buffer_add_text(out, "  ");
        print_tinted(out, command, TINT_BOLD, screen);
        buffer_add_text(out, "\n\n");
        sentence.size = 0;
    }
    print_table(out, &table, screen);
    print_total(&sentence, fit);
    print_wrapped(out, buffer_span(&sentence), 0, screen);
    return buffer_ok(&sentence, error);
}

static json_t *json_shape_of(const struct tensor *tensor)
{
    return tensor ? json_shape(tensor->shape) : json_null();
}

static bool print_fit_as_json(struct buffer *out, const struct fit *fit, struct span command,
                              bool agree, struct error *error)
{
    json_t *weights = json_array();
    for (size_t i = 0; i < fit->misfit_count; i++) {
        const struct pair *pair = &fit->misfits[i];
        json_t *weight = json_pack("{so ss so so}", "name", json_name(pair_path(pair)), "change",
                                   misfit_names[pair->change], "a", json_shape_of(pair->a.tensor),
                                   "b", json_shape_of(pair->b.tensor));
        weights = json_with_item(weights, weight);
    }
    json_t *prefix = json_null();
    if (command.size)
        prefix = json_pack("{so so so}", "a", json_name(fit->prefixes.a), "b",
                           json_name(fit->prefixes.b), "command", json_name(command));
    json_t *whole = json_pack("{sb so so}", "agree", agree, "prefix", prefix, "weights", weights);
    return json_print(out, whole, error);
}

enum outcome compare_shapes(const struct invocation *invocation, bool ignores_prefix, bool json)
{
    struct error error;
    AUTO(model_release) struct model *a = open_operand(invocation, 0, &error);
    AUTO(model_release) struct model *b = a ? open_operand(invocation, 1, &error) : NULL;
    AUTO(arena_free) struct arena arena = {0};
    struct fit fit;
    if (!b || !find_fit(&fit, a, b, &arena, &error))
        return give_up(&error);
    if (!fit.fitting && !fit.misfit_count) {
        say("neither %s nor %s has weights; smtool diff compares their other tensors",
            invocation->operands[0], invocation->operands[1]);
        return OUTCOME_TROUBLE;
    }

    AUTO(buffer_free) struct buffer command = {0};
    AUTO(buffer_free) struct buffer out = {0};
    bool is_whole = model_require_whole(a, &error) && model_require_whole(b, &error);
    bool agree = is_whole && !fit.misfit_count && (ignores_prefix || !fit_needs_renaming(&fit));
    if (fit_needs_renaming(&fit))
        print_command(&command, &fit, a, invocation->operands[0]);
    bool is_printed = json ? print_fit_as_json(&out, &fit, buffer_span(&command), agree, &error)
                           : print_fit(&out, &fit, buffer_span(&command), &error);
    if (!is_whole && !json)
        buffer_add_text(&out, "But a model is not whole, and so will not load.\n");
    if (!is_printed || !buffer_ok(&command, &error) || !print_buffer(&out, &error))
        return give_up(&error);
    if (!is_whole)
        return OUTCOME_TROUBLE;
    return agree ? OUTCOME_FINE : OUTCOME_PROBLEMS;
}
