/* Orders the names of saves by the training step in them. */
#pragma once

#include "base/util.h"

/* In names of one pattern, such as weights.07-0.35, the first number that differs is the step.
 * Otherwise the last number is, and a name without any comes first. 0 if numbers do not decide. */
int step_order(const char *a, const char *b);

bool has_step(const char *name);
