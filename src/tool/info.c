/* smtool info */
#include "base/escape.h"
#include "catalog/every.h"
#include "model/all_problems.h"
#include "model/json.h"
#include "tool/command.h"
#include "tool/terminal.h"
#include "view/people/page.h"
#include "view/people/summary_text.h"
#include "view/summary_json.h"

struct settings {
    bool json;
    bool html;
};

static enum outcome print_as_page(const struct model *model, struct arena *arena)
{
    AUTO(buffer_free) struct buffer out = {0};
    struct error error;
    struct portraits portraits;
    if (!take_portraits_with_progress(&portraits, model, true, arena, &error) ||
        !print_page(&out, model, &portraits, &error) || !print_buffer(&out, &error))
        return give_up(&error);
    for (size_t i = 0; i < portraits.entries->count; i++)
        if (portraits.items[i].failure)
            return OUTCOME_PROBLEMS;
    return OUTCOME_FINE;
}

static enum outcome print_as_text(const struct model *model)
{
    AUTO(buffer_free) struct buffer out = {0};
    struct error error;
    if (!print_summary(&out, model, output_screen(), &error))
        return report_unreadable("summary.txt", &error);
    return print_buffer(&out, &error) ? OUTCOME_FINE : give_up(&error);
}

static enum outcome outcome_of_problems(const struct model *model)
{
    const struct problems *problems = model_problems(model, &(struct error){0});
    for (size_t i = 0; problems && i < problems_count(problems); i++)
        if (problem_at(problems, i)->severity == SEVERITY_ERROR)
            return OUTCOME_PROBLEMS;
    return OUTCOME_FINE;
}

static bool print_heading(const char *name, bool is_first, struct error *error)
{
    AUTO(buffer_free) struct buffer out = {0};
    buffer_add_text(&out, is_first ? "==> " : "\n==> ");
    escape(&out, span_of(name), ESCAPE_TERMINAL);
    buffer_add_text(&out, " <==\n");
    return print_buffer(&out, error);
}

/* Adds its summary to the array; or without one, prints it. */
static enum outcome report_member(const struct listed_model *listed, struct model_options options,
                                  json_t *summaries)
{
    struct error error;
    if (listed->fault) {
        say("%s", listed->fault->message);
        return OUTCOME_PROBLEMS;
    }
    options.lenient = true;
    AUTO(model_release) struct model *model = model_open(&listed->location, &options, &error);
    if (!model)
        return give_up(&error);
    enum outcome outcome = outcome_of_problems(model);
    if (!summaries) {
        enum outcome printed = print_as_text(model);
        return MAX(outcome, printed);
    }
    json_t *summary = json_summary(model, &error);
    if (!summary)
        return report_unreadable(listed->location.path, &error);
    summary = json_with_member(summary, SPAN("name"), json_name(span_of(listed->name)));
    bool is_added = json_array_append_new(summaries, summary) == 0 || fail_memory(&error);
    return is_added ? outcome : give_up(&error);
}

static enum outcome report_all(const struct invocation *invocation, bool as_json)
{
    AUTO(every_model_free) struct every_model all = {0};
    AUTO(buffer_free) struct buffer out = {0};
    json_auto_t *summaries = json_array();
    struct error error;
    if (!(summaries || fail_memory(&error)) ||
        !list_every_model(&all, invocation->operands[0], &invocation->tree.model, &error))
        return give_up(&error);
    if (all.notice)
        say("%s", all.notice);
    enum outcome worst = OUTCOME_FINE;
    for (size_t i = 0; i < BUFFER_COUNT(&all.items, struct listed_model); i++) {
        const struct listed_model *listed = &BUFFER_ITEMS(&all.items, struct listed_model)[i];
        if (!as_json && !print_heading(listed->name, i == 0, &error))
            return give_up(&error);
        enum outcome outcome =
            report_member(listed, invocation->tree.model, as_json ? summaries : NULL);
        worst = MAX(worst, outcome);
    }
    if (as_json)
        json_print(&out, json_pack("{sO}", "models", summaries), &error);
    return print_buffer(&out, &error) ? worst : give_up(&error);
}

static enum outcome run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (settings->json && settings->html) {
        say("choose one of --json and --html");
        return OUTCOME_TROUBLE;
    }
    if (invocation->tree.all && settings->html) {
        say("--html is the page of one model; leave out -o all");
        return OUTCOME_TROUBLE;
    }
    if (invocation->tree.all)
        return report_all(invocation, settings->json);
    struct error error;
    AUTO(arena_free) struct arena arena = {0};
    AUTO(tree_release)
    struct tree *tree = tree_open(invocation->operands, 1, &invocation->tree, &error);
    if (!tree)
        return give_up(&error);
    const struct model *model = tree_open_model(tree, 0);
    if (model->location.notice)
        say("%s", model->location.notice);
    enum outcome outcome;
    if (settings->json)
        outcome = print_file(tree, "summary.json");
    else if (settings->html)
        outcome = print_as_page(model, &arena);
    else
        outcome = print_as_text(model);
    enum outcome found = outcome_of_problems(model);
    return MAX(outcome, found);
}

static const struct command_option options[] = {
    {"json", NULL, take_flag, offsetof(struct settings, json), "print the summary as JSON"},
    {"html", NULL, take_flag, offsetof(struct settings, html),
     "print a web page with statistics of every tensor"},
    {0},
};

const struct command info_command = {
    .name = "info",
    .usage = "[--json | --html] MODEL",
    .purpose = "Print a summary of MODEL: its format, tensors, signatures and size.",
    .run = run,
    .least_operands = 1,
    .most_operands = 1,
    .takes_all = true,
    .settings_size = sizeof(struct settings),
    .options = options,
};
