/* smtool cat */
#include "tool/command.h"

#include "io/file.h"
#include "tree/resolve.h"

#include <unistd.h>

#define CHUNK_SIZE (256 * KIB)

/* A file of the tree, or one outside that an asset links to. This process is the reader, so it may
 * follow the link. */
struct input {
    struct tree_file *file;
    struct arena arena;
    const struct source *outside;
};

static void input_close(struct input *input)
{
    tree_file_release(&input->file);
    arena_free(&input->arena);
}

static bool input_open(struct input *input, struct tree *tree, const struct node *node,
                       struct error *error)
{
    AUTO(buffer_free) struct buffer target = {0};
    if (node->kind == NODE_FILE)
        return (input->file = tree_file_open(tree, node->id, error));
    return tree_read_link(tree, node->id, &target, error) &&
           (input->outside = source_open(buffer_text(&target), &input->arena, error));
}

enum outcome print_file(struct tree *tree, const char *path)
{
    struct error error;
    struct node node;
    if (!tree_resolve(tree, path, &node, &error))
        return give_up(&error);
    if (node.kind == NODE_DIRECTORY) {
        say("%s is a directory; see what it holds with smtool ls", path);
        return OUTCOME_TROUBLE;
    }
    AUTO(input_close) struct input input = {0};
    char *chunk = input_open(&input, tree, &node, &error)
                      ? ARENA_NEW(&input.arena, char, CHUNK_SIZE, &error)
                      : NULL;
    if (!chunk)
        return report_unreadable(path, &error);
    uint64_t total = input.file ? tree_file_size(input.file) : input.outside->size;
    for (uint64_t at = 0; at < total; at += CHUNK_SIZE) {
        size_t size = MIN(total - at, CHUNK_SIZE);
        if (!(input.file ? tree_file_read(input.file, at, chunk, size, &error)
                         : source_read(input.outside, at, chunk, size, &error)))
            return report_unreadable(path, &error);
        if (!write_all(STDOUT_FILENO, "standard output", chunk, size, &error))
            return give_up(&error);
    }
    return OUTCOME_FINE;
}

static enum outcome run(const struct invocation *invocation)
{
    AUTO(tree_release) struct tree *tree = open_tree_of(invocation);
    enum outcome worst = tree ? OUTCOME_FINE : OUTCOME_TROUBLE;
    for (size_t i = 1; tree && i < invocation->operand_count; i++) {
        enum outcome outcome = print_file(tree, invocation->operands[i]);
        worst = MAX(worst, outcome);
    }
    return worst;
}

const struct command cat_command = {
    .name = "cat",
    .usage = "MODEL PATH...",
    .purpose = "Print files of the model's tree, such as stats.tsv.",
    .run = run,
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .takes_all = true,
};
