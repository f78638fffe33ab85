/* smtool ls: a name a line; with -R, a path a line. */
#include "base/escape.h"
#include "tool/walk.h"
#include "tree/resolve.h"

#include <inttypes.h>
#include <time.h>

#define FLUSH_SIZE (64 * KIB)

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

static bool print_entry(struct walk *walk, const struct node *node)
{
    AUTO(buffer_free) struct buffer target = {0};
    struct buffer *out = walk->context;
    struct error error;
    if (walk->measures)
        print_details(out, node);
    escape(out, buffer_span(&walk->path), ESCAPE_TERMINAL);
    if (walk->measures && node->kind == NODE_LINK &&
        tree_read_link(walk->tree, node->id, &target, &error)) {
        buffer_add_text(out, " -> ");
        escape(out, buffer_span(&target), ESCAPE_TERMINAL);
    }
    buffer_add_char(out, '\n');
    if (out->size < FLUSH_SIZE || print_buffer(out, &error))
        return true;
    walk_note(walk, give_up(&error));
    return false;
}

struct settings {
    bool long_format;
    bool recursive;
};

static enum outcome run(const struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    AUTO(buffer_free) struct buffer out = {0};
    AUTO(walk_free)
    struct walk walk = {tree, settings->recursive, settings->long_format, print_entry, &out};
    const char *path = invocation->operand_count > 1 ? invocation->operands[1] : "";
    struct error error;
    struct node node;
    if (!tree)
        return OUTCOME_TROUBLE;
    if (!tree_resolve(tree, path, &node, &error))
        return give_up(&error);
    if (node.kind != NODE_DIRECTORY)
        buffer_add_text(&walk.path, path);
    bool finished =
        node.kind == NODE_DIRECTORY ? walk_directory(&walk, node.id) : print_entry(&walk, &node);
    return !finished || print_buffer(&out, &error) ? walk.outcome : give_up(&error);
}

static const struct command_option options[] = {
    {"l", false, take_flag, offsetof(struct settings, long_format)},
    {"R", false, take_flag, offsetof(struct settings, recursive)},
    {0},
};

const struct command ls_command = {
    .name = "ls",
    .usage = "[-l] [-R] MODEL [PATH]",
    .purpose = "List the tree that smfs would mount.",
    .run = run,
    .least_operands = 1,
    .most_operands = 2,
    .takes_all = true,
    .settings_size = sizeof(struct settings),
    .options = options,
};
