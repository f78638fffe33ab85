/* smtool: reads, checks and compares models without FUSE. */
#include "tool/command.h"

#include "io/file.h"
#include "tool/help.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>

#define MOST_OPTIONS 16
#define FIRST_LONG_OPTION 256 /* what getopt returns for one, plus its place in the list */

static const struct command *const commands[] = {
    &info_command,  &show_command, &ls_command,    &cat_command,     &cp_command,
    &check_command, &diff_command, &match_command, &history_command, &edit_command,
};

static bool parse_mount_options(char *list, struct tree_options *options)
{
    for (const char *option; (option = strsep(&list, ","));) {
        if (*option && !tree_option_apply(options, option)) {
            say("-o %s does not apply to smtool; it takes tags=, variant=, noverify, names, nest, "
                "all, average, adapter=, layout= and minus=",
                option);
            return false;
        }
    }
    return true;
}

static bool check_mount_options(const struct command *command, const struct tree_options *options)
{
    struct error error;
    if (options->all && !command->takes_all) {
        say("-o all applies to info, check, ls, cat and cp; give %s one model", command->name);
        return false;
    }
    if (command->refuses_computed && derivation_is_set(&options->derivation)) {
        say("%s follows checkpoints as they are saved; leave out minus, average, adapter and "
            "layout",
            command->name);
        return false;
    }
    if (!tree_options_check(options, &error)) {
        say("%s", error.message);
        return false;
    }
    return true;
}

/* A command's options, as getopt wants them. */
struct syntax {
    struct option names[MOST_OPTIONS + 2];
    char letters[sizeof "o:h" + MOST_OPTIONS * sizeof "x:"];
};

static struct syntax syntax_of(const struct command *command)
{
    struct syntax syntax = {{{"help", no_argument, NULL, 'h'}}, "o:h"};
    struct option *name = syntax.names + 1;
    char *letter = strchr(syntax.letters, '\0');
    for (int i = 0; command->options && command->options[i].name; i++) {
        const struct command_option *option = &command->options[i];
        assert(i < MOST_OPTIONS);
        if (option->name[1])
            *name++ =
                (struct option){option->name, option->value != NULL, NULL, FIRST_LONG_OPTION + i};
        else
            letter = stpcpy(stpcpy(letter, option->name), option->value ? ":" : "");
    }
    return syntax;
}

static bool apply_option(int found, const struct command *command, struct invocation *invocation)
{
    if (found == 'o')
        return parse_mount_options(optarg, &invocation->tree);
    for (int i = 0; command->options && command->options[i].name; i++) {
        const struct command_option *option = &command->options[i];
        if (found == (option->name[1] ? FIRST_LONG_OPTION + i : option->name[0]))
            return option->take(optarg, (char *)invocation->settings + option->offset);
    }
    return false; /* getopt has said why */
}

static enum outcome run(const struct command *command, int count, char **words)
{
    AUTO(arena_free) struct arena arena = {0};
    struct error error;
    struct invocation invocation = {.settings =
                                        arena_array(&arena, 1, command->settings_size + 1, &error)};
    if (!invocation.settings)
        return give_up(&error);

    invocation.tree.model.verification = command->verification;
    struct syntax syntax = syntax_of(command);
    bool valid = true;
    for (int found;
         valid && (found = getopt_long(count, words, syntax.letters, syntax.names, NULL)) != -1;) {
        if (found == 'h') {
            print_command_help(command);
            return OUTCOME_FINE;
        }
        valid = apply_option(found, command, &invocation);
    }
    valid = valid && check_mount_options(command, &invocation.tree);
    invocation.operands = (const char *const *)words + optind;
    invocation.operand_count = (size_t)(count - optind);
    if (valid && invocation.operand_count >= command->least_operands &&
        invocation.operand_count <= command->most_operands)
        return command->run(&invocation);
    fprintf(stderr, "usage: smtool %s %s\n", command->name, command->usage);
    return OUTCOME_TROUBLE;
}

/* For smtool -o all ls MODEL. */
static void move_command_first(int count, char **words)
{
    int at = 1;
    while (at < count && span_starts_with(span_of(words[at]), "-o"))
        at += words[at][2] ? 1 : 2;
    for (; at < count && at > 1; at--) {
        char *command = words[at];
        words[at] = words[at - 1];
        words[at - 1] = command;
    }
}

int main(int count, char **words)
{
    move_command_first(count, words);
    struct span first = span_of(count > 1 ? words[1] : "");
    raise_descriptor_limit();
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (span_is(first, commands[i]->name)) {
            words[1] = (char *)"smtool"; /* for getopt's messages */
            return (int)run(commands[i], count - 1, words + 1);
        }
    }
    if (span_among(first, (const char *[]){"-V", "--version", NULL})) {
        puts("smtool " SMFS_VERSION);
        return OUTCOME_FINE;
    }
    bool asked = span_among(first, (const char *[]){"-h", "--help", "help", NULL});
    if (first.size && !asked)
        say("%s is not a command", first.data);
    print_overview(asked ? stdout : stderr, commands, COUNT_OF(commands));
    return asked ? OUTCOME_FINE : OUTCOME_TROUBLE;
}
