/* smtool info */
#include "model/all_problems.h"
#include "tool/command.h"

struct settings {
    bool json;
};

static enum outcome run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    struct error error;
    AUTO(tree_release)
    struct tree *tree = tree_open(invocation->operands, 1, &invocation->tree, &error);
    if (!tree)
        return give_up(&error);
    const struct model *model = tree_open_model(tree, 0);
    if (model->location.notice)
        say("%s", model->location.notice);
    enum outcome outcome = print_file(tree, settings->json ? "summary.json" : "summary.txt");
    const struct problems *problems = model_problems(model, &error);
    for (size_t i = 0; problems && i < problems_count(problems); i++)
        if (problem_at(problems, i)->severity == SEVERITY_ERROR)
            outcome = MAX(outcome, OUTCOME_PROBLEMS);
    return outcome;
}

static const struct command_option options[] = {
    {"json", false, take_flag, offsetof(struct settings, json)},
    {0},
};

const struct command info_command = {
    .name = "info",
    .usage = "[--json] MODEL",
    .purpose = "Print the format, signatures and parameter counts.",
    .run = run,
    .least_operands = 1,
    .most_operands = 1,
    .settings_size = sizeof(struct settings),
    .options = options,
};
