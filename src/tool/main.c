/* smtool: reads, checks and compares models without FUSE. */
#include "tool/command.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>

enum {
    OPTION_JSON = 'J',
    OPTION_SERVING = 'S',
    OPTION_ATOL = 'A',
    OPTION_RTOL = 'T',
    OPTION_MATCH = 'M',
    OPTION_WEIGHTS = 'W',
    OPTION_QUICK = 'Q'
};

static const struct option long_options[] = {
    {"json", no_argument, NULL, OPTION_JSON},
    {"serving", no_argument, NULL, OPTION_SERVING},
    {"atol", required_argument, NULL, OPTION_ATOL},
    {"rtol", required_argument, NULL, OPTION_RTOL},
    {"match", required_argument, NULL, OPTION_MATCH},
    {"weights", no_argument, NULL, OPTION_WEIGHTS},
    {"quick", no_argument, NULL, OPTION_QUICK},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static const struct command {
    const char *name;
    enum outcome (*run)(const struct invocation *);
    char options[8]; /* besides -o and -h */
    size_t least_operands;
    size_t most_operands;
    bool takes_all;
    const char *usage;
    const char *purpose;
} commands[] = {
    {"info",
     run_info,
     {OPTION_JSON},
     1,
     1,
     false,
     "[--json] MODEL",
     "Print the format, signatures and parameter counts."},
    {"ls", run_ls, "lR", 1, 2, true, "[-l] [-R] MODEL [PATH]",
     "List the tree that smfs would mount."},
    {"cat", run_cat, "", 2, SIZE_MAX, true, "MODEL PATH...", "Print files of that tree."},
    {"cp", run_cp, "rR", 3, 3, true, "MODEL PATH DEST",
     "Copy a file or a directory out of that tree."},
    {"check",
     run_check,
     {OPTION_SERVING, OPTION_JSON},
     1,
     1,
     false,
     "[--serving] [--json] MODEL",
     "Verify every checksum. With --serving, say why TF Serving would refuse MODEL."},
    {"diff",
     run_diff,
     {OPTION_ATOL, OPTION_RTOL, OPTION_MATCH, OPTION_WEIGHTS, OPTION_QUICK, OPTION_JSON},
     2,
     2,
     false,
     "[--atol X] [--rtol X] [--match path|name|content] [--weights] [--quick] [--json] A B",
     "Compare tensors and signatures. Elements are equal if |a-b| <= atol + rtol*|b|."},
};

static void print_help(FILE *out, const struct command *only)
{
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++)
        if (!only || command == only)
            fprintf(out, "%s smtool %s %s\n           %s\n",
                    only || command == commands ? "usage:" : "      ", command->name,
                    command->usage, command->purpose);
    fputs("\n"
          "  -o tags=serve+gpu   the default meta graph\n"
          "  -o noverify         read data that fails its checksum\n"
          "  -o all              every model below MODEL (ls, cat and cp)\n"
          "\n"
          "Exits 0 if fine or equal, 1 for problems or differences, 2 if it could not run. See "
          "smtool(1).\n",
          out);
}

static bool parse_tolerance(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (end != text && !*end && isfinite(*value) && *value >= 0)
        return true;
    say("%s is no tolerance; give a number that is not negative, such as 1e-6", text);
    return false;
}

static bool parse_matching(const char *text, enum matching *matching)
{
    static const char *const names[] = {
        [MATCH_PATH] = "path", [MATCH_NAME] = "name", [MATCH_CONTENT] = "content"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            *matching = (enum matching)i;
            return true;
        }
    }
    say("cannot match by %s; choose path, name or content", text);
    return false;
}

static bool parse_mount_options(char *list, const struct command *command,
                                struct tree_options *options)
{
    for (const char *option; (option = strsep(&list, ","));) {
        if (*option && !tree_option_apply(options, option)) {
            say("-o %s does not apply to smtool; it takes tags=, noverify and all", option);
            return false;
        }
    }
    if (options->all && !command->takes_all)
        say("-o all applies to ls, cat and cp; give %s one model", command->name);
    return !options->all || command->takes_all;
}

static bool apply_option(int option, const struct command *command, struct invocation *invocation)
{
    if (option == 'o')
        return parse_mount_options(optarg, command, &invocation->tree);
    if (!strchr(command->options, option)) {
        if (option != '?')
            say("one of those options does not apply to %s", command->name);
        return false;
    }
    invocation->json |= option == OPTION_JSON;
    invocation->serving |= option == OPTION_SERVING;
    invocation->weights_only |= option == OPTION_WEIGHTS;
    invocation->quick |= option == OPTION_QUICK;
    invocation->long_format |= option == 'l';
    invocation->recursive |= option == 'R';
    if (option == OPTION_MATCH)
        return parse_matching(optarg, &invocation->matching);
    if (option == OPTION_ATOL || option == OPTION_RTOL)
        return parse_tolerance(optarg, option == OPTION_ATOL ? &invocation->tolerance.absolute
                                                             : &invocation->tolerance.relative);
    return true;
}

static enum outcome run(const struct command *command, int count, char **words)
{
    struct invocation invocation = {0};
    bool valid = true;
    for (int option;
         valid && (option = getopt_long(count, words, "lrRo:h", long_options, NULL)) != -1;) {
        if (option == 'h') {
            print_help(stdout, command);
            return OUTCOME_FINE;
        }
        valid = apply_option(option, command, &invocation);
    }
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
        if (span_is(first, commands[i].name)) {
            words[1] = (char *)"smtool"; /* for getopt's messages */
            return (int)run(&commands[i], count - 1, words + 1);
        }
    }
    if (span_among(first, (const char *[]){"-V", "--version", NULL})) {
        puts("smtool " SMFS_VERSION);
        return OUTCOME_FINE;
    }
    bool asked = span_among(first, (const char *[]){"-h", "--help", "help", NULL});
    if (first.size && !asked)
        say("%s is not a command", first.data);
    print_help(asked ? stdout : stderr, NULL);
    return asked ? OUTCOME_FINE : OUTCOME_TROUBLE;
}
