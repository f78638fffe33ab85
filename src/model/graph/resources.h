/* What a trace does with variables and tables. */
#pragma once

#include "model/graph/walk.h"

struct resource {
    struct span name;
    const struct step *step; /* the first that stands for it */
    bool is_needed;          /* a step or a result fails unless it has been filled */
    bool is_needed_first;    /* a step outside all branches does, before any fills it */
    bool is_filled;          /* a step gives it a whole value, or might */
    bool is_changed;         /* a step fills it, or changes it otherwise */
    bool is_tested;          /* a step asks whether it has been filled */
};

struct resources {
    struct resource *items; /* by name */
    size_t count;
    struct resource **of_step; /* what each step stands for or hands on, or NULL */
};

bool resources_of(struct resources *resources, const struct trace *trace, struct arena *arena,
                  struct error *error);

/* The one that is the same as that of another trace, or NULL. */
struct resource *resources_find(const struct resources *resources, const struct resource *other);
