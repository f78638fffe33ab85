/* The parts of smtool diff. */
#pragma once

#include "model/tensor_paths.h"
#include "tool/command.h"
#include "tool/progress.h"

enum change {
    CHANGE_NONE,
    CHANGE_ADDED,
    CHANGE_REMOVED,
    CHANGE_DTYPE,
    CHANGE_SHAPE,
    CHANGE_VALUES,
    CHANGE_RENAMED,
    CHANGE_UNREADABLE
};

/* A tensor of A, of B, or one of each. The side that is absent has no tensor. */
struct pair {
    struct tensor_path a;
    struct tensor_path b;
    enum change change;
    bool is_measured; /* the elements were compared */
    struct difference difference;
    const char *failure; /* why it is unreadable */
};

static inline struct span pair_path(const struct pair *pair)
{
    return pair->a.tensor ? pair->a.path : pair->b.path;
}

struct signature_change {
    struct span key;
    enum change change; /* added, removed, or values for anything else */
    const char *detail;
};

struct comparison {
    const struct invocation *invocation;
    struct model *a;
    struct model *b;
    struct buffer pairs; /* by path */
    struct buffer signature_changes;
    struct progress progress;
    pthread_mutex_t lock; /* for the arena */
    struct arena arena;
};

/* diff_pairing.c: fills in the pairs. */
bool pair_tensors(struct comparison *comparison, struct error *error);

/* diff_signatures.c: fills in the signature changes. */
bool compare_signatures(struct comparison *comparison, struct error *error);

/* diff_report.c */
void print_comparison(struct buffer *out, const struct comparison *comparison);
bool print_comparison_as_json(struct buffer *out, const struct comparison *comparison, bool equal,
                              struct error *error);
