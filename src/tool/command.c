#include "tool/command.h"

#include "tool/progress.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

void say(const char *format, ...)
{
    struct error text;
    va_list values;
    va_start(values, format);
    error_set_list(&text, ERROR_NONE, format, values);
    va_end(values);
    fprintf(stderr, "%ssmtool: %s\n", progress_eraser(), text.message);
}

void say_first_problems(const struct problems *problems)
{
    for (size_t i = 0; i < MIN(problems_count(problems), MOST_FAILURES_SAID); i++) {
        const char *message = problem_at(problems, i)->message;
        if (!i || strcmp(message, problem_at(problems, i - 1)->message) != 0)
            say("%s", message);
    }
}

enum outcome give_up(const struct error *error)
{
    say("%s", error->message);
    return OUTCOME_TROUBLE;
}

enum outcome report_unreadable(const char *path, const struct error *error)
{
    say("cannot read %s: %s", path, error->message);
    return error_is_permanent(error) ? OUTCOME_PROBLEMS : OUTCOME_TROUBLE;
}

struct tree *open_tree_of(const struct invocation *invocation)
{
    struct error error;
    struct tree *tree = tree_open(invocation->operands, 1, &invocation->tree, &error);
    const struct model *model = tree ? tree_open_model(tree, 0) : NULL;
    if (!tree)
        give_up(&error);
    if (model && model->location.notice)
        say("%s", model->location.notice);
    if (model)
        say_first_problems(&model->problems);
    return tree;
}

bool take_portraits_with_progress(struct portraits *portraits, const struct model *model,
                                  bool of_all, struct arena *arena, struct error *error)
{
    AUTO(progress_stop) struct progress progress = {0};
    progress_start(&progress, "reading", 0);
    return take_portraits(portraits, model, of_all, &progress.work, arena, error);
}

bool write_all(int fd, const char *path, const char *bytes, size_t size, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, bytes + done, size - done);
        if (written < 0 && errno != EINTR)
            return fail_errno(error, "write", path);
        done += (size_t)MAX(written, 0);
    }
    return true;
}

bool print_buffer(struct buffer *text, struct error *error)
{
    bool printed = buffer_ok(text, error) &&
                   write_all(STDOUT_FILENO, "standard output", text->data, text->size, error);
    text->size = 0;
    return printed;
}

bool take_flag(const char *value, void *member)
{
    return *(bool *)member = true;
}

bool take_text(const char *value, void *member)
{
    return (*(const char **)member = value);
}

bool take_tolerance(const char *value, void *member)
{
    char *end;
    double tolerance = *(double *)member = strtod(value, &end);
    if (end != value && !*end && isfinite(tolerance) && tolerance >= 0)
        return true;
    say("%s is no tolerance; give a number that is not negative, such as 1e-6", value);
    return false;
}
