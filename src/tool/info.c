/* smtool info */
#include "tool/command.h"

enum outcome run_info(const struct invocation *invocation)
{
    struct error error;
    AUTO(tree_release)
    struct tree *tree = tree_open(invocation->operands, 1, &invocation->tree, &error);
    if (!tree)
        return give_up(&error);
    const struct model *model = tree_open_model(tree, 0);
    if (model->location.notice)
        say("%s", model->location.notice);
    enum outcome outcome = print_file(tree, invocation->json ? "summary.json" : "summary.txt");
    const struct problems *problems = model_problems(model, &error);
    for (size_t i = 0; problems && i < problems_count(problems); i++)
        if (problem_at(problems, i)->severity == SEVERITY_ERROR)
            outcome = MAX(outcome, OUTCOME_PROBLEMS);
    return outcome;
}
