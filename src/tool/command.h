/* What smtool's commands share. */
#pragma once

#include "tree/tree.h"
#include "view/people/portraits.h"

#include <stddef.h>

/* As diff(1) has them. A higher one wins. */
enum outcome {
    OUTCOME_FINE = 0,
    OUTCOME_PROBLEMS = 1,
    OUTCOME_TROUBLE = 2
};

/* One of a command's options. `take` gets its value, or NULL for a flag, and the member of the
 * command's settings at that offset. If it refuses the value, it has said why. */
struct command_option {
    const char *name;  /* after "--"; or one letter, after "-" */
    const char *value; /* what the help calls it; NULL for a flag */
    bool (*take)(const char *value, void *member);
    size_t offset;
    const char *help;
};

/* For members that are a bool, a const char * and a double that is not negative. */
bool take_flag(const char *value, void *member);
bool take_text(const char *value, void *member);
bool take_tolerance(const char *value, void *member);

struct invocation {
    const char *const *operands;
    size_t operand_count;
    struct tree_options tree;
    void *settings; /* zeroed, and then filled in by the command's options, in their order */
};

struct command {
    const char *name;
    const char *usage;
    const char *purpose;
    const char *details; /* for the command's own help, as are the next two; each may be NULL */
    void (*print_choices)(struct buffer *out);
    const char *manual;
    enum outcome (*run)(const struct invocation *invocation);
    size_t least_operands;
    size_t most_operands;
    bool takes_all;                 /* -o all */
    bool refuses_computed;          /* -o average, adapter, layout and minus */
    enum verification verification; /* unless -o noverify is given */
    size_t settings_size;
    const struct command_option *options; /* besides -o and -h; ends in one without a name */
};

extern const struct command info_command, show_command, ls_command, cat_command, cp_command,
    check_command, diff_command, match_command, history_command, edit_command;

#define MOST_FAILURES_SAID 5 /* of a list, since the rest mostly have the same cause */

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

/* take_portraits, with a progress bar. */
bool take_portraits_with_progress(struct portraits *portraits, const struct model *model,
                                  bool of_all, struct arena *arena, struct error *error);

/* Writes a file of the tree to standard output. */
enum outcome print_file(struct tree *tree, const char *path);

/* Writes and empties the buffer. */
bool print_buffer(struct buffer *text, struct error *error);

bool write_all(int fd, const char *path, const char *bytes, size_t size, struct error *error);
