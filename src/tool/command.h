/* What smtool's commands share. */
#pragma once

#include "model/compare.h"
#include "tree/tree.h"

/* As diff(1) has them. A higher one wins. */
enum outcome {
    OUTCOME_FINE = 0,
    OUTCOME_PROBLEMS = 1,
    OUTCOME_TROUBLE = 2
};

enum matching {
    MATCH_PATH,
    MATCH_NAME,
    MATCH_CONTENT
};

struct invocation {
    const char *const *operands;
    size_t operand_count;
    struct tree_options tree;
    bool json;
    bool long_format;
    bool recursive;
    bool serving;
    bool weights_only;
    bool quick;
    enum matching matching;
    struct tolerance tolerance;
};

enum outcome run_info(const struct invocation *invocation);
enum outcome run_ls(const struct invocation *invocation);
enum outcome run_cat(const struct invocation *invocation);
enum outcome run_cp(const struct invocation *invocation);
enum outcome run_check(const struct invocation *invocation);
enum outcome run_diff(const struct invocation *invocation);

/* To standard error. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
void say_first_problems(const struct problems *problems);

/* Says why the command cannot go on. */
enum outcome give_up(const struct error *error);

/* Says why a file of the tree cannot be read. Damage is a problem; anything else is trouble. */
enum outcome report_unreadable(const char *path, const struct error *error);

/* The tree of the first operand; or NULL. Either way it says on standard error what there is to
 * say. */
struct tree *open_tree_of(const struct invocation *invocation);

/* Writes a file of the tree to standard output. */
enum outcome print_file(struct tree *tree, const char *path);

/* Writes and empties the buffer. */
bool print_buffer(struct buffer *text, struct error *error);

bool write_all(int fd, const char *path, const char *bytes, size_t size, struct error *error);
