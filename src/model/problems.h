/* What is wrong with a model. */
#pragma once

#include "base/arena.h"
#include "model/problem_code.h"

enum severity {
    SEVERITY_NOTE,
    SEVERITY_WARNING,
    SEVERITY_ERROR
};

struct problem {
    enum severity severity;
    enum problem_code code;
    const char *file;   /* or NULL */
    const char *tensor; /* its path, or NULL */
    const char *message;
};

/* A list that owns its text. Like a buffer, it remembers running out of memory. Starts zeroed. */
struct problems {
    struct arena arena;
    struct buffer items;
};

void problems_free(struct problems *problems);

static inline size_t problems_count(const struct problems *problems)
{
    return BUFFER_COUNT(&problems->items, struct problem);
}

static inline const struct problem *problem_at(const struct problems *problems, size_t index)
{
    return &BUFFER_ITEMS(&problems->items, struct problem)[index];
}

static inline bool problems_ok(const struct problems *problems, struct error *error)
{
    return buffer_ok(&problems->items, error);
}

void problems_add(struct problems *problems, struct problem problem);
void problems_add_all(struct problems *problems, const struct problems *others);
void problems_report(struct problems *problems, enum severity severity, enum problem_code code,
                     const char *file, const char *format, ...) PRINTF_LIKE(5, 6);

void problems_add_fault(struct problems *problems, const char *file, const struct fault *fault);

/* Lists a permanent error, so that work can go on without that file. Returns false for any other
 * error, which says nothing about the model and has to be passed on. */
bool problems_absorb(struct problems *problems, const char *file, const struct error *error);

const char *severity_name(enum severity severity);
