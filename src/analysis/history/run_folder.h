/* The checkpoints of a run, among all that a folder holds. */
#pragma once

#include "analysis/history/run.h"
#include "catalog/discovery.h"

/* Leaves the run empty if the search of the folder has found no model. */
bool take_discovered(struct run *run, struct discovery *discovery, const char *directory,
                     struct error *error);
