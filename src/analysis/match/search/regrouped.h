/* A fused attention whose rows a converter puts in another order. These take a weight with a home.
 */
#pragma once

#include "analysis/match/weight.h"

bool needs_regrouping(const struct weight *weight);

/* Settles a weight that needs it, if its home has it regrouped. Returns whether it has. */
bool pair_regrouped(struct weight *weight);
