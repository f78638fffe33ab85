#include "view/people/history_report.h"

#include "base/escape.h"
#include "model/json.h"
#include "model/names/selection.h"
#include "view/people/figures.h"
#include "view/people/text_table.h"

#include <inttypes.h>

#define MOST_LINES 10 /* under a heading */

static struct shown checkpoint_name(const struct history *history, size_t number)
{
    return show(span_of(history->run->members[number].name));
}

static bool is_first_not_finite(const struct history *history, const struct weight_history *weight)
{
    return history->not_finite_at != NEVER && weight->not_finite_at == history->not_finite_at;
}

typedef bool weight_test(const struct history *history, const struct weight_history *weight);

/* The first that passes, or NULL; and the number of all that do. */
static const struct weight_history *first_weight(const struct history *history, weight_test *passes,
                                                 size_t *count)
{
    const struct weight_history *first = NULL;
    *count = 0;
    for (size_t i = 0; i < history->weight_count; i++) {
        const struct weight_history *weight = &history->weights[i];
        if (!passes(history, weight))
            continue;
        ++*count;
        first = first ? first : weight;
    }
    return first;
}

/* The weights under one heading. */
struct section {
    struct foldable *members; /* each item is a weight */
    size_t count;
    struct folded_names lines;
    struct arena arena;
};

static void section_free(struct section *section)
{
    arena_free(&section->arena);
}

static int keep_apart(const void *a, const void *b)
{
    return ORDER((uintptr_t)a, (uintptr_t)b);
}

/* A few weights get a line each. */
static bool fold_section(struct section *section, struct error *error)
{
    struct selection_rules rules = {.of_lines = section->count > MOST_LINES ? NULL : keep_apart};
    return fold_selection(section->members, section->count, rules, &section->lines, &section->arena,
                          error);
}

static bool list_weights(struct section *section, const struct history *history,
                         weight_test *passes, struct error *error)
{
    section->members = ARENA_NEW(&section->arena, struct foldable, history->weight_count, error);
    if (!section->members)
        return false;
    for (size_t i = 0; i < history->weight_count; i++) {
        const struct weight_history *weight = &history->weights[i];
        if (passes(history, weight))
            section->members[section->count++] =
                (struct foldable){.name = weight->name, .item = weight};
    }
    return fold_section(section, error);
}

typedef void line_remark(struct buffer *out, const struct folded_name *line);

static void print_section(struct buffer *out, const struct section *section, line_remark *remark,
                          struct screen screen)
{
    AUTO(text_table_free) struct text_table table = {.kinds = {COLUMN_NAME}};
    size_t left = section->count;
    for (size_t i = 0; i < MIN(section->lines.count, MOST_LINES); i++) {
        const struct folded_name *line = &section->lines.items[i];
        buffer_add_text(&table.text, "  ");
        buffer_add_span(&table.text, line->text);
        end_cell(&table, TINT_NONE);
        remark(&table.text, line);
        end_cell(&table, TINT_NONE);
        end_row(&table);
        left -= line->count;
    }
    print_table(out, &table, screen);
    if (left)
        buffer_printf(out, "  and %zu more; --json names them all\n", left);
}

static void print_weight_count(struct buffer *out, const struct folded_name *line)
{
    if (line->count > 1)
        buffer_printf(out, "%zu weights", line->count);
}

static void print_nan_counts(struct buffer *out, const struct folded_name *line)
{
    uint64_t nan = 0;
    uint64_t inf = 0;
    for (size_t i = 0; i < line->count; i++) {
        const struct weight_history *weight = line->members[i].item;
        nan += weight->nan;
        inf += weight->inf;
    }
    if (nan)
        buffer_printf(out, "%" PRIu64 " NaN%s", nan, inf ? "  " : "");
    if (inf)
        buffer_printf(out, "%" PRIu64 " Inf", inf);
}

static bool print_not_finite(struct buffer *out, const struct history *history,
                             struct screen screen, struct error *error)
{
    AUTO(section_free) struct section section = {0};
    if (!list_weights(&section, history, is_first_not_finite, error))
        return false;
    if (section.count)
        buffer_printf(out, "\nFirst NaN or Inf, in %s:\n",
                      checkpoint_name(history, history->not_finite_at).text);
    print_section(out, &section, print_nan_counts, screen);
    return true;
}

static void print_drifts(struct buffer *out, const struct history *history, struct screen screen)
{
    AUTO(text_table_free) struct text_table table = {.kinds = {COLUMN_NAME}};
    const struct weight_history *weights[MOST_LINES];
    size_t count = largest_drifts(history, weights, MOST_LINES);
    if (count)
        buffer_add_text(out, "\nLargest drifts, |after - before| / |before|:\n");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(&table.text, "  %s", weights[i]->name.data);
        end_cell(&table, TINT_NONE);
        add_cell(&table, brief_real(weights[i]->largest_drift).text, TINT_NONE);
        buffer_printf(&table.text, "%s -> %s",
                      checkpoint_name(history, weights[i]->drift_from).text,
                      checkpoint_name(history, weights[i]->drift_to).text);
        end_cell(&table, TINT_NONE);
        end_row(&table);
    }
    print_table(out, &table, screen);
}

static bool lies_in(const struct history *history, size_t number, struct span scope)
{
    return number < history->weight_count && span_has_prefix(history->weights[number].name, scope);
}

/* The widest scope of a weight in which none has changed, given the nearest on either side that
 * have. Empty if there is none. */
static struct span frozen_scope(const struct history *history, struct span name, size_t before,
                                size_t after)
{
    for (size_t size = 1; size < name.size; size++) {
        struct span scope = span_head(name, size);
        if (ends_scope(name.data[size - 1]) && !lies_in(history, before, scope) &&
            !lies_in(history, after, scope))
            return scope;
    }
    return SPAN("");
}

/* Gives each weight the name of its frozen scope, as in "backbone/" and a star, if it shares one.
 */
static bool name_by_scopes(struct section *section, const struct history *history,
                           struct error *error)
{
    struct foldable *member = section->members;
    for (size_t i = 0, before = NEVER, after = 0; i < history->weight_count;) {
        const struct weight_history *weight = &history->weights[i];
        if (!never_changed(history, weight)) {
            before = i++;
            continue;
        }
        after = MAX(after, i);
        while (after < history->weight_count && never_changed(history, &history->weights[after]))
            after++;
        struct span scope = frozen_scope(history, weight->name, before, after);
        size_t count = 1;
        while (scope.size && lies_in(history, i + count, scope))
            count++;
        const char *name = weight->name.data;
        if (count > 1)
            name = arena_printf(&section->arena, error, "%.*s*", (int)scope.size, scope.data);
        if (!name)
            return false;
        for (size_t past = i + count; i < past; i++)
            *member++ = (struct foldable){.name = span_of(name), .item = &history->weights[i]};
    }
    return true;
}

/* A frozen backbone is hundreds of weights, so a long list gives whole scopes. */
static bool print_unchanged(struct buffer *out, const struct history *history, struct screen screen,
                            struct error *error)
{
    AUTO(section_free) struct section section = {0};
    if (!list_weights(&section, history, never_changed, error))
        return false;
    if (section.count > MOST_LINES &&
        (!name_by_scopes(&section, history, error) || !fold_section(&section, error)))
        return false;
    if (section.count)
        buffer_printf(out, "\nNever changed, %zu of %zu:\n", section.count, history->weight_count);
    print_section(out, &section, print_weight_count, screen);
    return true;
}

static bool has_gaps(const struct history *history, const struct weight_history *weight)
{
    return weight->times_compared + 1 < history->measured;
}

/* A run that is resumed may number its layers anew, which must not pass for a lack of drift. */
static bool print_gaps(struct buffer *out, const struct history *history, struct screen screen,
                       struct error *error)
{
    AUTO(section_free) struct section section = {0};
    if (!list_weights(&section, history, has_gaps, error))
        return false;
    if (section.count)
        buffer_printf(
            out,
            "\nNot followed throughout, being added, removed, renamed or reshaped, %zu of %zu:\n",
            section.count, history->weight_count);
    print_section(out, &section, print_weight_count, screen);
    return true;
}

void print_history_extent(struct buffer *out, const struct history *history)
{
    const struct run *run = history->run;
    size_t first = 0;
    size_t last = run->count - 1;
    size_t skipped = 0;
    for (size_t i = 0; i < run->count; i++)
        skipped += run->members[i].failure != NULL;
    while (first < last && run->members[first].failure)
        first++;
    while (first < last && run->members[last].failure)
        last--;
    buffer_printf(out, "%zu weight%s in %zu checkpoint%s, %s", history->weight_count,
                  plural(history->weight_count), run->count - skipped, plural(run->count - skipped),
                  checkpoint_name(history, first).text);
    if (first < last)
        buffer_printf(out, " to %s", checkpoint_name(history, last).text);
    if (skipped)
        buffer_printf(out, "; %zu more could not be read", skipped);
}

void print_history_verdict(struct buffer *out, const struct history *history)
{
    size_t count;
    const struct weight_history *weight = first_weight(history, is_first_not_finite, &count);
    if (weight) {
        buffer_printf(out, "The first %s is in %s, in %s", weight->nan ? "NaN" : "Inf",
                      checkpoint_name(history, history->not_finite_at).text, weight->name.data);
        if (count > 1)
            buffer_printf(out, " and %zu more", count - 1);
    } else if (largest_drifts(history, &weight, 1)) {
        buffer_printf(out, "No NaN or Inf. The largest drift is %s, of %s in %s",
                      brief_real(weight->largest_drift).text, weight->name.data,
                      checkpoint_name(history, weight->drift_to).text);
    } else if (first_weight(history, never_changed, &count) && count == history->weight_count) {
        buffer_add_text(out, "No NaN or Inf. No weight ever changed");
    } else {
        buffer_add_text(out, "No NaN or Inf, and no drift to measure");
    }
    buffer_add_char(out, '.');
}

bool print_history(struct buffer *out, const struct history *history, struct screen screen,
                   struct error *error)
{
    AUTO(buffer_free) struct buffer sentences = {0};
    print_history_extent(&sentences, history);
    buffer_add_char(&sentences, '\n');
    print_history_verdict(&sentences, history);
    print_wrapped(out, buffer_span(&sentences), 0, screen);
    if (!buffer_ok(&sentences, error) || !print_not_finite(out, history, screen, error))
        return false;
    print_drifts(out, history, screen);
    return print_unchanged(out, history, screen, error) && print_gaps(out, history, screen, error);
}

static json_t *json_checkpoint(const struct history *history, size_t number)
{
    return json_name(span_of(history->run->members[number].name));
}

static json_t *json_names(const struct history *history, weight_test *passes)
{
    json_t *names = json_array();
    for (size_t i = 0; i < history->weight_count; i++)
        if (passes(history, &history->weights[i]))
            names = json_with_item(names, json_name(history->weights[i].name));
    return names;
}

static json_t *json_first_not_finite(const struct history *history)
{
    if (history->not_finite_at == NEVER)
        return json_null();
    return json_pack("{so so}", "checkpoint", json_checkpoint(history, history->not_finite_at),
                     "names", json_names(history, is_first_not_finite));
}

static json_t *json_largest_drift(const struct history *history)
{
    const struct weight_history *weight;
    if (!largest_drifts(history, &weight, 1))
        return json_null();
    return json_pack("{so so sf}", "checkpoint", json_checkpoint(history, weight->drift_to), "name",
                     json_name(weight->name), "drift", weight->largest_drift);
}

bool print_history_as_json(struct buffer *out, const struct history *history, struct error *error)
{
    json_t *checkpoints = json_array();
    json_t *skipped = json_array();
    for (size_t i = 0; i < history->run->count; i++) {
        const char *failure = history->run->members[i].failure;
        json_t *name = json_checkpoint(history, i);
        if (failure)
            skipped = json_with_item(skipped, json_pack("{so so}", "checkpoint", name, "message",
                                                        json_name(span_of(failure))));
        else
            checkpoints = json_with_item(checkpoints, name);
    }
    return json_print(out,
                      json_pack("{so so so so so so}", "checkpoints", checkpoints,
                                "first_not_finite", json_first_not_finite(history), "largest_drift",
                                json_largest_drift(history), "unchanged",
                                json_names(history, never_changed), "not_followed",
                                json_names(history, has_gaps), "skipped", skipped),
                      error);
}
