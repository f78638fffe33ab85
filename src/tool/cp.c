/* smtool cp */
#include "tool/command.h"
#include "tool/progress.h"
#include "tool/signals.h"
#include "tree/copy.h"

struct omissions {
    atomic_bool met_damage;
    atomic_bool met_trouble;
};

static void say_unreadable(void *context, const char *path, const struct error *error)
{
    struct omissions *omissions = context;
    if (report_unreadable(path, error) == OUTCOME_TROUBLE)
        omissions->met_trouble = true;
    else
        omissions->met_damage = true;
}

static void say_loss(void *context, struct span line)
{
    say("%.*s", (int)line.size, line.data);
}

static enum outcome copy(struct tree *tree, const struct invocation *invocation)
{
    AUTO(progress_stop) struct progress progress = {0};
    struct omissions omissions = {0};
    struct copy_request request = {.source = invocation->operands[0],
                                   .path = invocation->operands[1],
                                   .destination = invocation->operands[2]};
    struct copy_observer observer = {.on_unreadable = say_unreadable,
                                     .on_loss = say_loss,
                                     .context = &omissions,
                                     .work = &progress.work};
    struct error error;
    progress_start(&progress, "copying", 0);
    if (!tree_copy(tree, &request, &observer, &error))
        return error.code == ERROR_INTERRUPTED ? OUTCOME_TROUBLE : give_up(&error);
    if (omissions.met_trouble)
        return OUTCOME_TROUBLE;
    return omissions.met_damage ? OUTCOME_PROBLEMS : OUTCOME_FINE;
}

static enum outcome run(const struct invocation *invocation)
{
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    if (!tree)
        return OUTCOME_TROUBLE;
    signals_defer();
    enum outcome outcome = copy(tree, invocation);
    signals_deliver();
    return outcome;
}

/* Fingers are used to these. */
static const struct command_option options[] = {
    {"r", NULL, take_flag, 0, "has no effect: a directory is always copied whole"},
    {"R", NULL, take_flag, 0, "the same as -r"},
    {0},
};

const struct command cp_command = {
    .name = "cp",
    .usage = "MODEL PATH DEST",
    .purpose = "Copy a file or directory of the tree, such as npy, to DEST.",
    .run = run,
    .least_operands = 3,
    .most_operands = 3,
    .takes_all = true,
    .verification = VERIFY_AS_READ,
    .settings_size = sizeof(bool),
    .options = options,
};
