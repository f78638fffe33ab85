/* Models whose names differ only in numbers, as the checkpoints of a run do. */
#pragma once

#include "analysis/history/run.h"

#define DIGITS "0123456789"

struct candidate {
    struct span series; /* from series_of */
    struct run_member member;
};

struct series {
    struct candidate *first;
    size_t count;
};

/* What the checkpoints of one series share: the words and slashes of a name. A loss in a name, as
 * in "weights.09-1e-05.h5" and "weights.10-nan.h5", leaves no word. */
bool series_of(const char *name, struct span *series, struct arena *arena, struct error *error);

/* Orders candidates by the whole numbers in their names. */
int by_step(const void *a, const void *b);

/* Whether an archive, named without its ending, has the numbers of that member's step. Either may
 * have more after them, such as a date or the "(1)" of a second download. */
bool is_same_step(const char *stem, const char *name);

/* Exports and best checkpoints lie in folders of their own, and a trainer may save the optimizer
 * and the random state beside each model. If there is no series at all, every model is taken. */
bool choose_series(struct series *all, struct error *error);

/* Drops the files that are ranks of one save. Fails if nothing else is left. */
bool drop_ranks(struct series *all, struct arena *arena, struct error *error);

bool require_no_ranks(struct series series, struct error *error);

/* Makes the series the run's members. */
bool take_members(struct run *run, struct series series, struct error *error);
