/* smtool info */
#include "model/all_problems.h"
#include "tool/command.h"
#include "tool/terminal.h"
#include "view/people/page.h"
#include "view/people/summary_text.h"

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

static enum outcome run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (settings->json && settings->html) {
        say("choose one of --json and --html");
        return OUTCOME_TROUBLE;
    }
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
    const struct problems *problems = model_problems(model, &error);
    for (size_t i = 0; problems && i < problems_count(problems); i++)
        if (problem_at(problems, i)->severity == SEVERITY_ERROR)
            outcome = MAX(outcome, OUTCOME_PROBLEMS);
    return outcome;
}

static const struct command_option options[] = {
    {"json", false, take_flag, offsetof(struct settings, json)},
    {"html", false, take_flag, offsetof(struct settings, html)},
    {0},
};

const struct command info_command = {
    .name = "info",
    .usage = "[--json | --html] MODEL",
    .purpose = "Print the format, outline, signatures and parameter counts.",
    .run = run,
    .least_operands = 1,
    .most_operands = 1,
    .settings_size = sizeof(struct settings),
    .options = options,
};
