#include "tool/help.h"

#include "tool/terminal.h"

#define WIDEST_HELP 80
#define USAGE_INDENT 11
#define OPTION_INDENT 24

static const char opening_options[] =
    "\n"
    "How a model is opened (join several with commas):\n"
    "  -o tags=TAG+TAG       use the meta graph with these tags, such as serve+gpu\n"
    "  -o variant=NAME       open this variant of a Hugging Face folder, such as fp16\n"
    "  -o names              use variable names as paths, not checkpoint keys\n"
    "  -o nest               make directories at the dots in names, as at slashes\n"
    "  -o noverify           read data even if it fails its checksum (not in check)\n";

static const char all_option[] =
    "  -o all                take every model below MODEL (info, check, ls, cat, cp)\n";

static const char computing_options[] =
    "\n"
    "Use a model that is computed from the first one; these apply in this order:\n"
    "  -o average[=N]        average the checkpoints of a run, or its last N\n"
    "  -o adapter=DIR        merge the LoRA adapter in DIR\n"
    "  -o layout=pytorch     lay Keras or TensorFlow weights out for torch.nn\n"
    "  -o minus=OTHER        subtract the weights of the model OTHER\n";

static const char statuses[] =
    "\n"
    "Exit status: 0 on success, 1 if a model has problems or the models differ,\n"
    "2 if the command could not run.\n";

/* Prints and empties the lines. */
static void print_lines(FILE *file, struct buffer *lines, size_t indent)
{
    AUTO(buffer_free) struct buffer wrapped = {0};
    struct screen screen = {.width = MIN(output_screen().width, WIDEST_HELP)};
    print_wrapped(&wrapped, buffer_span(lines), MIN(indent, screen.width / 2), screen);
    fputs(buffer_text(&wrapped), file);
    lines->size = 0;
}

static void print_synopsis(FILE *file, const struct command *command, bool is_first)
{
    AUTO(buffer_free) struct buffer lines = {0};
    buffer_printf(&lines, "%s smtool %s %s\n%*s%s", is_first ? "usage:" : "      ", command->name,
                  command->usage, USAGE_INDENT, "", command->purpose);
    print_lines(file, &lines, USAGE_INDENT);
}

void print_overview(FILE *file, const struct command *const *commands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        print_synopsis(file, commands[i], i == 0);
    fputs("       smtool --help | --version\n", file);
    fputs(opening_options, file);
    fputs(all_option, file);
    fputs(computing_options, file);
    fputs(statuses, file);
    fputs("smtool COMMAND --help explains the options of a command. See smtool(1).\n", file);
}

static void print_option(const struct command_option *option)
{
    AUTO(buffer_free) struct buffer line = {0};
    buffer_printf(&line, "  %s%s %s", option->name[1] ? "--" : "-", option->name,
                  option->value ? option->value : "");
    buffer_printf(&line, "%*s%s", MAX(OPTION_INDENT - (int)line.size, 2), "", option->help);
    print_lines(stdout, &line, OPTION_INDENT);
}

void print_command_help(const struct command *command)
{
    AUTO(buffer_free) struct buffer notes = {0};
    print_synopsis(stdout, command, true);
    putchar('\n');
    for (size_t i = 0; command->options && command->options[i].name; i++)
        print_option(&command->options[i]);
    puts("  -h, --help            print this help");

    if (command->details)
        buffer_printf(&notes, "\n%s\n", command->details);
    if (command->print_choices) {
        buffer_add_char(&notes, '\n');
        command->print_choices(&notes);
    }
    print_lines(stdout, &notes, 0);

    fputs(opening_options, stdout);
    if (command->takes_all)
        fputs(all_option, stdout);
    if (!command->refuses_computed)
        fputs(computing_options, stdout);
    fputs(statuses, stdout);
    printf("See %s(1).\n", command->manual ? command->manual : "smtool");
}
