#include "model/problems.h"

void problems_free(struct problems *problems)
{
    arena_free(&problems->arena);
    buffer_free(&problems->items);
}

static const char *keep(struct problems *problems, const char *text)
{
    struct error error;
    const char *copy = text ? arena_copy(&problems->arena, span_of(text), &error) : NULL;
    problems->items.failed |= text && !copy;
    return copy;
}

void problems_add(struct problems *problems, struct problem problem)
{
    problem.file = keep(problems, problem.file);
    problem.tensor = keep(problems, problem.tensor);
    problem.message = keep(problems, problem.message);
    if (!problems->items.failed)
        BUFFER_PUSH(&problems->items, problem);
}

void problems_add_all(struct problems *problems, const struct problems *others)
{
    for (size_t i = 0; i < problems_count(others); i++)
        problems_add(problems, *problem_at(others, i));
}

void problems_report(struct problems *problems, enum severity severity, enum problem_code code,
                     const char *file, const char *format, ...)
{
    struct error text;
    va_list values;
    va_start(values, format);
    error_set_list(&text, ERROR_NONE, format, values);
    va_end(values);
    problems_add(problems, (struct problem){severity, code, file, NULL, text.message});
}

void problems_add_fault(struct problems *problems, const char *file, const struct fault *fault)
{
    problems_report(problems, SEVERITY_ERROR, problem_of_error(fault->code), file, "%s",
                    fault->message);
}

bool problems_absorb(struct problems *problems, const char *file, const struct error *error)
{
    if (!error_is_permanent(error))
        return false;
    problems_add(problems, (struct problem){SEVERITY_ERROR, problem_of_error(error->code), file,
                                            NULL, error->message});
    return true;
}

const char *severity_name(enum severity severity)
{
    return (const char *[]){"note", "warning", "error"}[severity];
}
