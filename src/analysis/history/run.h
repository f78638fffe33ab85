/* The checkpoints of a training run, in the order of its steps. */
#pragma once

#include "model/model.h"

struct run_member {
    const char *name;
    struct location location;
    const char *failure; /* why it is skipped, or NULL */
};

/* Set the first and zero the rest. */
struct run {
    const struct model_options *options;
    struct run_member *members;
    size_t count;
    size_t others;           /* models in its folder that belong to another series */
    const char *first_other; /* the name of one */
    struct arena arena;
};

static inline void run_free(struct run *run)
{
    arena_free(&run->arena);
}
