#include "view/history_report.h"

#include "base/escape.h"
#include "base/real.h"
#include "model/json.h"

#include <inttypes.h>

#define MOST_LINES 10 /* under a heading */
#define WIDEST_COLUMN 60

static struct shown checkpoint_name(const struct history *history, size_t number)
{
    return show(span_of(history->run->members[number].name));
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static bool is_first_not_finite(const struct history *history, const struct weight_history *weight)
{
    return history->not_finite_at != NEVER && weight->not_finite_at == history->not_finite_at;
}

typedef bool weight_test(const struct history *history, const struct weight_history *weight);

/* Gives the first few that pass, and returns the number of all. */
static size_t select_weights(const struct history *history, weight_test *passes,
                             const struct weight_history *first[MOST_LINES])
{
    size_t count = 0;
    for (size_t i = 0; i < history->weight_count; i++)
        if (passes(history, &history->weights[i]) && count++ < MOST_LINES)
            first[count - 1] = &history->weights[i];
    return count;
}

static int widest_name(const struct weight_history *const *weights, size_t count)
{
    size_t width = 0;
    for (size_t i = 0; i < MIN(count, MOST_LINES); i++)
        width = MAX(width, weights[i]->name.size);
    return (int)MIN(width, WIDEST_COLUMN);
}

static void print_rest(struct buffer *out, size_t count)
{
    if (count)
        buffer_printf(out, "  and %zu more; --json names them all\n", count);
}

static void print_not_finite(struct buffer *out, const struct history *history)
{
    const struct weight_history *weights[MOST_LINES];
    size_t count = select_weights(history, is_first_not_finite, weights);
    if (count)
        buffer_printf(out, "\nFirst NaN or Inf, in %s:\n",
                      checkpoint_name(history, history->not_finite_at).text);
    for (size_t i = 0; i < MIN(count, MOST_LINES); i++) {
        buffer_printf(out, "  %-*s", widest_name(weights, count), weights[i]->name.data);
        if (weights[i]->nan)
            buffer_printf(out, "  %" PRIu64 " NaN", weights[i]->nan);
        if (weights[i]->inf)
            buffer_printf(out, "  %" PRIu64 " Inf", weights[i]->inf);
        buffer_add_char(out, '\n');
    }
    print_rest(out, count - MIN(count, MOST_LINES));
}

static void print_drifts(struct buffer *out, const struct history *history)
{
    const struct weight_history *weights[MOST_LINES];
    size_t count = largest_drifts(history, weights, MOST_LINES);
    if (count)
        buffer_add_text(out, "\nLargest drifts, |after - before| / |before|:\n");
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "  %-*s  %-8s  %s -> %s\n", widest_name(weights, count),
                      weights[i]->name.data, real_format(weights[i]->largest_drift, 'g', 3).text,
                      checkpoint_name(history, weights[i]->drift_from).text,
                      checkpoint_name(history, weights[i]->drift_to).text);
}

static bool lies_in(const struct history *history, size_t number, struct span scope)
{
    return number < history->weight_count &&
           span_equal(span_head(history->weights[number].name, scope.size), scope);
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

/* A frozen backbone is hundreds of weights, so a long list gives whole scopes. */
static void print_unchanged(struct buffer *out, const struct history *history)
{
    const struct weight_history *first[MOST_LINES];
    size_t left = select_weights(history, never_changed, first);
    bool by_scope = left > MOST_LINES;
    if (left)
        buffer_printf(out, "\nNever changed, %zu of %zu:\n", left, history->weight_count);
    size_t before = NEVER;
    size_t after = 0;
    for (size_t i = 0, lines = 0; left && lines < MOST_LINES;) {
        const struct weight_history *weight = &history->weights[i];
        if (!never_changed(history, weight)) {
            before = i++;
            continue;
        }
        for (after = MAX(after, i);
             after < history->weight_count && never_changed(history, &history->weights[after]);)
            after++;
        struct span scope =
            by_scope ? frozen_scope(history, weight->name, before, after) : SPAN("");
        size_t count = 1;
        while (scope.size && lies_in(history, i + count, scope))
            count++;
        if (count > 1)
            buffer_printf(out, "  %.*s*  %zu weights\n", (int)scope.size, scope.data, count);
        else
            buffer_printf(out, "  %s\n", weight->name.data);
        i += count;
        left -= count;
        lines++;
    }
    print_rest(out, left);
}

static bool has_gaps(const struct history *history, const struct weight_history *weight)
{
    return weight->times_compared + 1 < history->measured;
}

/* A run that is resumed may number its layers anew, which must not pass for a lack of drift. */
static void print_gaps(struct buffer *out, const struct history *history)
{
    const struct weight_history *weights[MOST_LINES];
    size_t count = select_weights(history, has_gaps, weights);
    if (count)
        buffer_printf(out,
                      "\nNot followed through the whole run, being added, removed, renamed or "
                      "reshaped, %zu of %zu:\n",
                      count, history->weight_count);
    for (size_t i = 0; i < MIN(count, MOST_LINES); i++)
        buffer_printf(out, "  %s\n", weights[i]->name.data);
    print_rest(out, count - MIN(count, MOST_LINES));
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
    const struct weight_history *weights[MOST_LINES];
    size_t count = select_weights(history, is_first_not_finite, weights);
    if (count) {
        buffer_printf(out, "The first %s is in %s, in %s", weights[0]->nan ? "NaN" : "Inf",
                      checkpoint_name(history, history->not_finite_at).text, weights[0]->name.data);
        if (count > 1)
            buffer_printf(out, " and %zu more", count - 1);
    } else if (largest_drifts(history, weights, 1)) {
        buffer_printf(out, "No NaN or Inf. The largest drift is %s, of %s in %s",
                      real_format(weights[0]->largest_drift, 'g', 3).text, weights[0]->name.data,
                      checkpoint_name(history, weights[0]->drift_to).text);
    } else if (select_weights(history, never_changed, weights) == history->weight_count) {
        buffer_add_text(out, "No NaN or Inf. No weight ever changed");
    } else {
        buffer_add_text(out, "No NaN or Inf, and no drift to measure");
    }
    buffer_add_char(out, '.');
}

void print_history(struct buffer *out, const struct history *history)
{
    print_history_extent(out, history);
    buffer_add_char(out, '\n');
    print_history_verdict(out, history);
    buffer_add_char(out, '\n');
    print_not_finite(out, history);
    print_drifts(out, history);
    print_unchanged(out, history);
    print_gaps(out, history);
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
