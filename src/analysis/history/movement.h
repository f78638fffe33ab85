/* How each weight moves through a few consecutive checkpoints, which are read side by side so that
 * each is read once. */
#pragma once

#include "analysis/history/checkpoint.h"

#define MOST_OPEN_CHECKPOINTS 8

/* Fills in the weights' figures. If it finds any checkpoints to have failed, the figures are void:
 * leave those out and call it again. */
bool measure_movement(struct open_checkpoint *const *checkpoints, size_t count,
                      atomic_uint_least64_t *progress, struct error *error);
