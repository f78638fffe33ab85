/* From the paths that a user gives to the checkpoints of a run. */
#pragma once

#include "analysis/history/run.h"

/* One path is a folder or an archive that holds a run, or else a lone model. Several are a model
 * each. They keep their order, unless their names differ in numbers alone. */
bool run_find(struct run *run, const char *const *paths, size_t count, struct error *error);
