/* smtool diff */
#include "analysis/diff/aspects.h"
#include "model/json.h"
#include "tool/command.h"
#include "tool/diff_outline.h"
#include "tool/diff_report.h"
#include "tool/diff_shapes.h"
#include "tool/diff_signatures.h"
#include "tool/operand.h"
#include "tool/progress.h"
#include "tool/terminal.h"

#include <unistd.h>

struct diff_settings {
    struct diff_options options;
    struct signature_options signatures;
    bool json;
    bool outline;
    bool lines;
    bool shapes;
};

static bool compare_tensors(struct diff *diff, struct error *error)
{
    AUTO(progress_stop) struct progress progress = {0};
    progress_start(&progress, "comparing", 0);
    return diff_tensors(diff, &progress.work, error);
}

static void say_scope(struct span scope, const char *model)
{
    if (scope.size)
        say("ignoring the scope %.*s of %s", (int)scope.size, scope.data, model);
}

static bool wants_outline(const struct diff_settings *settings)
{
    return settings->outline || (!settings->lines && !settings->json && isatty(STDOUT_FILENO));
}

static void say_remarks(const struct invocation *invocation, const struct diff *diff)
{
    size_t failures_left = wants_outline(invocation->settings) ? MOST_FAILURES_SAID : SIZE_MAX;
    say_scope(diff->pairing.ignored.a, invocation->operands[0]);
    say_scope(diff->pairing.ignored.b, invocation->operands[1]);
    if (diff->pairing.by_ending)
        say("ignoring the names of enclosing models for %zu of the tensors",
            diff->pairing.by_ending);
    for (size_t i = 0; failures_left && i < diff->pairing.count; i++) {
        const struct pair *pair = &diff->pairing.pairs[i];
        if (!pair->failure)
            continue;
        say("cannot compare %s: %s", pair_path(pair).data, pair->failure);
        failures_left--;
    }
}

static bool says_what_it_computes(const struct model *model)
{
    return has_aspect(model, ASPECT_GRAPH) || has_aspect(model, ASPECT_LAYERS);
}

/* Equal weights say nothing of what is done with them. */
static void print_graph_remark(struct buffer *out, const struct model *a, const struct model *b)
{
    if (says_what_it_computes(a) && says_what_it_computes(b))
        buffer_printf(out, "graphs were not compared%s\n",
                      structure_in_common(a, b) != ASPECT_COUNT ? "; --graph does that" : "");
}

static enum outcome compare_callers(const struct invocation *invocation)
{
    const struct diff_settings *settings = invocation->settings;
    struct error error;
    AUTO(model_release) struct model *old = open_operand_graphs(invocation, 0, &error);
    AUTO(model_release) struct model *new = old ? open_operand_graphs(invocation, 1, &error) : NULL;
    AUTO(signature_changes_free) struct signature_changes changes = {0};
    AUTO(buffer_free) struct buffer out = {0};
    if (!new || !compare_signatures(old, new, settings->signatures, &changes, &error))
        return give_up(&error);
    if (changes.has_unknown_keys)
        say("some features have keys that are no constants, and were not compared");
    if (settings->json)
        json_print(&out,
                   json_pack("{sb so}", "compatible", !changes.breaking, "signatures",
                             json_signature_changes(&changes)),
                   &error);
    else
        print_compatibility(&out, &changes);
    if (!print_buffer(&out, &error))
        return give_up(&error);
    return changes.breaking ? OUTCOME_PROBLEMS : OUTCOME_FINE;
}

static bool print_for_people(struct buffer *out, const struct diff *diff,
                             const struct signature_changes *changes, bool with_graph,
                             struct error *error)
{
    AUTO(buffer_free) struct buffer lines = {0};
    struct screen screen = output_screen();
    if (!print_diff_outline(out, diff, screen, error))
        return false;
    print_signature_changes(&lines, changes);
    if (!with_graph)
        print_graph_remark(&lines, diff->a, diff->b);
    if (is_left_out(diff->a, diff->b, ASPECT_CONFIG, with_graph))
        buffer_add_text(&lines, "configs were not compared; --graph does that\n");
    print_wrapped(out, buffer_span(&lines), 4, screen);
    lines.size = 0;
    print_diff_total(&lines, diff, changes);
    print_wrapped(out, buffer_span(&lines), 0, screen);
    return buffer_ok(&lines, error);
}

static bool print_report(struct buffer *out, const struct diff_settings *settings,
                         const struct diff *diff, const struct signature_changes *changes,
                         bool is_equal, struct error *error)
{
    bool with_graph = settings->signatures.graph;
    if (settings->json)
        return print_diff_as_json(out, diff, changes, with_graph, is_equal, error);
    if (wants_outline(settings))
        return print_for_people(out, diff, changes, with_graph, error);
    print_diff(out, diff, changes);
    if (!with_graph)
        print_graph_remark(out, diff->a, diff->b);
    return true;
}

static bool options_agree(const struct diff_settings *settings)
{
    const struct diff_options *options = &settings->options;
    if (settings->json + settings->outline + settings->lines > 1) {
        say("choose one of --outline, --lines and --json");
        return false;
    }
    bool needs_values =
        has_tolerance(options->tolerance) || options->quick || options->matching == MATCH_CONTENT;
    bool needs_graphs = settings->signatures.graph || settings->signatures.compatible;
    if (settings->shapes && (needs_values || needs_graphs || settings->lines)) {
        say("--shapes compares only names and shapes; give it alone, or with --json or --match "
            "name");
        return false;
    }
    return true;
}

static void say_advice(const struct diff *diff)
{
    size_t added = 0;
    size_t removed = 0;
    for (size_t i = 0; i < diff->pairing.count; i++) {
        added += diff->pairing.pairs[i].change == CHANGE_ADDED;
        removed += diff->pairing.pairs[i].change == CHANGE_REMOVED;
    }
    if (diff->needs_names)
        say("the two keep their variables under different paths; compare them with --match name");
    else if (isatty(STDERR_FILENO) && added && removed &&
             2 * (added + removed) > diff->pairing.count)
        say("most names differ; smtool diff --shapes tells how");
}

static enum outcome run(const struct invocation *invocation)
{
    const struct diff_settings *settings = invocation->settings;
    if (!options_agree(settings))
        return OUTCOME_TROUBLE;
    if (settings->shapes)
        return compare_shapes(invocation, settings->options.matching == MATCH_NAME, settings->json);
    if (settings->signatures.compatible)
        return compare_callers(invocation);
    struct error error;
    AUTO(model_release) struct model *a = open_operand(invocation, 0, &error);
    AUTO(model_release) struct model *b = a ? open_operand(invocation, 1, &error) : NULL;
    AUTO(diff_free) struct diff diff = {a, b, settings->options};
    AUTO(signature_changes_free) struct signature_changes changes = {0};
    AUTO(buffer_free) struct buffer out = {0};
    if (!b || !compare_signatures(a, b, settings->signatures, &changes, &error) ||
        !compare_tensors(&diff, &error))
        return give_up(&error);

    enum outcome outcome = !diff.is_whole || diff.unreadable    ? OUTCOME_TROUBLE
                           : diff.changed || changes.items.size ? OUTCOME_PROBLEMS
                                                                : OUTCOME_FINE;
    say_remarks(invocation, &diff);
    if (!print_report(&out, settings, &diff, &changes, outcome == OUTCOME_FINE, &error) ||
        !print_buffer(&out, &error))
        return give_up(&error);
    say_advice(&diff);
    return outcome;
}

static bool take_matching(const char *text, void *matching)
{
    static const char *const names[] = {
        [MATCH_PATH] = "path", [MATCH_NAME] = "name", [MATCH_CONTENT] = "content"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *(enum matching *)matching = (enum matching)i;
            return true;
        }
    }
    say("cannot match by %s; choose path, name or content", text);
    return false;
}

static const struct command_option options[] = {
    {"atol", "X", take_tolerance, offsetof(struct diff_settings, options.tolerance.absolute),
     "absolute tolerance (default 0)"},
    {"rtol", "X", take_tolerance, offsetof(struct diff_settings, options.tolerance.relative),
     "relative tolerance (default 0)"},
    {"match", "HOW", take_matching, offsetof(struct diff_settings, options.matching),
     "pair tensors by path (default), name or content"},
    {"weights", NULL, take_flag, offsetof(struct diff_settings, options.weights_only),
     "ignore optimizer state, counters and other non-weights"},
    {"quick", NULL, take_flag, offsetof(struct diff_settings, options.quick),
     "trust a TensorFlow checkpoint's recorded checksums"},
    {"graph", NULL, take_flag, offsetof(struct diff_settings, signatures.graph),
     "also compare graphs, Keras layers or configs"},
    {"compatible", NULL, take_flag, offsetof(struct diff_settings, signatures.compatible),
     "only check that clients of A still work with B"},
    {"json", NULL, take_flag, offsetof(struct diff_settings, json),
     "print the differences as JSON"},
    {"outline", NULL, take_flag, offsetof(struct diff_settings, outline),
     "group similar tensors (default on a terminal)"},
    {"lines", NULL, take_flag, offsetof(struct diff_settings, lines),
     "print one line per tensor (default in a pipe)"},
    {"shapes", NULL, take_flag, offsetof(struct diff_settings, shapes),
     "only explain why A's weights would not load into B"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .usage = "[--atol X] [--rtol X] [--match path|name|content] [--weights] [--quick] [--graph] "
             "[--compatible | --shapes] [--outline | --lines | --json] A B",
    .purpose = "Compare the tensors and signatures of two models.",
    .details = "Two elements are equal if |a - b| <= atol + rtol * |b|.",
    .manual = "smtool-diff",
    .run = run,
    .least_operands = 2,
    .most_operands = 2,
    .verification = VERIFY_AS_READ,
    .settings_size = sizeof(struct diff_settings),
    .options = options,
};
