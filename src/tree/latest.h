/* Chooses where the link "latest" of a run leads. */
#pragma once

#include "tree/snapshot_entry.h"

/* `chosen` is the path of the save that the run's own files name, and `before` is the model that
 * the link has led to so far; either may be NULL. NULL if no model stands out. */
const struct snapshot_entry *choose_latest(const struct snapshot_entry *models, size_t count,
                                           const char *chosen, const char *before);
