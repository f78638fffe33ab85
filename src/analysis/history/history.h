/* What happened to the weights over a run. Memory grows with the weights, and not with their size
 * or the number of checkpoints. */
#pragma once

#include "analysis/history/heat_map.h"
#include "analysis/history/run.h"
#include "analysis/progress.h"

#define NEVER SIZE_MAX

/* Checkpoints go by their number in the run. */
struct weight_history {
    struct span name; /* its path in by-name/; ends in a NUL */
    size_t times_compared;
    size_t times_same;
    size_t not_finite_at; /* the first, or NEVER */
    uint64_t nan;         /* there */
    uint64_t inf;
    double largest_drift; /* of those that are finite; 0 if there is none */
    size_t drift_from;
    size_t drift_to;
    uint8_t *levels; /* its row of the heat map */
};

/* Told of each checkpoint in turn. */
struct history_observer {
    bool (*measured)(void *context, const struct run_member *member,
                     const struct open_checkpoint *checkpoint, struct error *error);
    void (*skipped)(void *context, const struct run_member *member);
    void *context;
    struct work_done *progress;
};

/* Set the first three and zero the rest. */
struct history {
    struct run *run; /* those that cannot be read are given a failure */
    struct model_options options;
    size_t columns; /* of the heat map, or 0 for none; see heat_map_columns */

    struct weight_history *weights; /* by name; in the end, with numbers in order of value */
    size_t weight_count;
    size_t measured;      /* checkpoints */
    size_t not_finite_at; /* the first with any weight that is not, or NEVER */
    const char *left_out; /* why some weight could not be read in any, or NULL */
    struct buffer storage;
    struct arena arena;
};

void history_free(struct history *history);

bool history_read(struct history *history, const struct history_observer *observer,
                  struct error *error);

/* Whether there were at least two checkpoints, and it is the same in all. */
static inline bool never_changed(const struct history *history, const struct weight_history *weight)
{
    return history->measured > 1 && weight->times_same == history->measured - 1;
}

/* The weights whose largest drifts are the largest, in that order. Returns how many it gave. */
size_t largest_drifts(const struct history *history, const struct weight_history **out,
                      size_t most);

/* For a history that has columns. */
bool history_heat_map(const struct history *history, struct heat_map *map, struct arena *arena,
                      struct error *error);
