/* -o average[=N] */
#pragma once

#include "analysis/history/run.h"

/* Finds the run at the path, and keeps its last `wanted` checkpoints, or all for 0. Fails unless it
 * has as many, and each of them is a model. */
bool choose_checkpoints(struct run *run, const char *path, size_t wanted, struct error *error);

/* The last of them, with the mean of all in place of its floats. */
struct model *open_average(const struct run *run, struct error *error);
