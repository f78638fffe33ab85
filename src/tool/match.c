/* smtool match */
#include "tool/command.h"

#include "tool/match_report.h"
#include "tool/operand.h"
#include "tool/progress.h"
#include "tool/terminal.h"

struct match_settings {
    struct match_options options;
    bool json;
};

static const struct match *match_with_progress(const struct model *a, const struct model *b,
                                               struct match_options options, struct arena *arena,
                                               struct error *error)
{
    AUTO(progress_stop) struct progress progress = {0};
    progress_start(&progress, "matching", 0);
    options.progress = &progress.work;
    return models_match(a, b, &options, arena, error);
}

static void say_remarks(const struct invocation *invocation, const struct match *match)
{
    for (size_t i = 0; i < match->unreadable_count; i++) {
        const struct unreadable_weight *weight = &match->unreadable[i];
        say("cannot read %s of %s: %s", weight->path.data, invocation->operands[weight->is_in_b],
            weight->fault->message);
    }
    if (match->passed_over)
        say("%zu of the tensors of %s hold no numbers and were left out; smtool diff compares "
            "those",
            match->passed_over, invocation->operands[0]);
    if (match->bookkeeping)
        say("left out %zu counter%s or range%s of %s that only training uses", match->bookkeeping,
            plural(match->bookkeeping), plural(match->bookkeeping), invocation->operands[0]);
    if (match->is_another_version)
        say("%s has the names and shapes of %s with other values, as a fine-tune has, so no "
            "conversion was looked for; smtool diff shows what has changed",
            invocation->operands[1], invocation->operands[0]);
    if (match->was_cut_short && !match->has_failures)
        say("there are too many equal weights or reordered layers to check them all, so one may "
            "be changed or misplaced in %s after all",
            invocation->operands[1]);
    else if (match->was_cut_short)
        say("there are too many ways to fold or cut what is left to try them all, so some of it "
            "may be in %s after all",
            invocation->operands[1]);
}

static enum outcome run(const struct invocation *invocation)
{
    const struct match_settings *settings = invocation->settings;
    struct error error;
    AUTO(model_release) struct model *a = open_operand(invocation, 0, &error);
    if (!a)
        return give_up(&error);
    AUTO(model_release) struct model *b = open_operand(invocation, 1, &error);
    if (!b)
        return give_up(&error);
    AUTO(arena_free) struct arena arena = {0};
    const struct match *match = match_with_progress(a, b, settings->options, &arena, &error);
    if (!match)
        return give_up(&error);

    AUTO(buffer_free) struct buffer out = {0};
    if (settings->json)
        print_match_as_json(&out, match, &error);
    else if (!print_match(&out, match, output_screen(), &error))
        return give_up(&error);
    say_remarks(invocation, match);
    if (!print_buffer(&out, &error))
        return give_up(&error);
    if (match->is_matched)
        return OUTCOME_FINE;
    bool is_damaged = match->unreadable_count || !match->lists_all_of_a || !match->lists_all_of_b;
    bool is_unknown = match->tally[VERDICT_UNKNOWN] && !match->has_failures;
    return is_damaged || is_unknown ? OUTCOME_TROUBLE : OUTCOME_PROBLEMS;
}

static const struct command_option options[] = {
    {"atol", "X", take_tolerance, offsetof(struct match_settings, options.absolute),
     "absolute tolerance beyond rounding (default 0)"},
    {"rtol", "X", take_tolerance, offsetof(struct match_settings, options.relative),
     "relative tolerance beyond rounding (default 0)"},
    {"strict", NULL, take_flag, offsetof(struct match_settings, options.is_strict),
     "also fail weights whose placement is unchecked"},
    {"json", NULL, take_flag, offsetof(struct match_settings, json), "print the verdicts as JSON"},
    {0},
};

const struct command match_command = {
    .name = "match",
    .usage = "[--atol X] [--rtol X] [--strict] [--json] A B",
    .purpose = "Check that B, a conversion of A, has every weight in the right place.",
    .manual = "smtool-match",
    .run = run,
    .least_operands = 2,
    .most_operands = 2,
    .settings_size = sizeof(struct match_settings),
    .options = options,
};
