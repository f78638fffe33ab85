/* smtool ls: a name a line; with -R, a path a line. */
#include "base/escape.h"
#include "tool/command.h"
#include "tree/resolve.h"
#include "tree/walk.h"

#include <inttypes.h>
#include <time.h>

#define FLUSH_SIZE (64 * KIB)

struct lister {
    struct buffer out;
    enum outcome outcome;
};

static void lister_free(struct lister *lister)
{
    buffer_free(&lister->out);
}

static void say_unreadable(void *context, const char *path, const struct error *error)
{
    struct lister *lister = context;
    enum outcome outcome = report_unreadable(path, error);
    lister->outcome = MAX(lister->outcome, outcome);
}

static void print_details(struct buffer *out, const struct node *node)
{
    static const char *const modes[] = {
        [NODE_DIRECTORY] = "drwxr-xr-x", [NODE_FILE] = "-rw-r--r--", [NODE_LINK] = "lrwxrwxrwx"};
    char when[32] = "?";
    struct tm parts;
    if (localtime_r(&node->mtime.tv_sec, &parts))
        strftime(when, sizeof when, "%F %R", &parts);
    buffer_printf(out, "%s %13" PRIu64 " %s ", modes[node->kind], node->size, when);
}

static bool print_entry(struct tree_walk *walk, const struct node *node, struct error *error)
{
    AUTO(buffer_free) struct buffer target = {0};
    struct lister *lister = walk->context;
    struct buffer *out = &lister->out;
    if (walk->measures)
        print_details(out, node);
    escape(out, buffer_span(&walk->path), ESCAPE_TERMINAL);
    if (walk->measures && node->kind == NODE_LINK &&
        tree_read_link(walk->tree, node->id, &target, error)) {
        buffer_add_text(out, " -> ");
        escape(out, buffer_span(&target), ESCAPE_TERMINAL);
    }
    buffer_add_char(out, '\n');
    return out->size < FLUSH_SIZE || print_buffer(out, error);
}

struct settings {
    bool long_format;
    bool recursive;
};

static enum outcome run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    AUTO(lister_free) struct lister lister = {0};
    AUTO(tree_walk_free)
    struct tree_walk walk = {.tree = tree,
                             .is_recursive = settings->recursive,
                             .measures = settings->long_format,
                             .visit = print_entry,
                             .on_unreadable = say_unreadable,
                             .context = &lister};
    const char *path = invocation->operand_count > 1 ? invocation->operands[1] : "";
    struct error error;
    struct node node;
    if (!tree)
        return OUTCOME_TROUBLE;
    if (!tree_resolve(tree, path, &node, &error))
        return give_up(&error);
    if (node.kind != NODE_DIRECTORY)
        buffer_add_text(&walk.path, path);
    bool finished = node.kind == NODE_DIRECTORY ? tree_walk_directory(&walk, node.id, &error)
                                                : print_entry(&walk, &node, &error);
    if (!finished || !print_buffer(&lister.out, &error))
        return give_up(&error);
    return lister.outcome;
}

static const struct command_option options[] = {
    {"l", NULL, take_flag, offsetof(struct settings, long_format),
     "also print the mode, size, date and time"},
    {"R", NULL, take_flag, offsetof(struct settings, recursive), "list subdirectories too"},
    {0},
};

const struct command ls_command = {
    .name = "ls",
    .usage = "[-l] [-R] MODEL [PATH]",
    .purpose = "List the files that smfs would show for MODEL.",
    .run = run,
    .least_operands = 1,
    .most_operands = 2,
    .takes_all = true,
    .settings_size = sizeof(struct settings),
    .options = options,
};
