/* Lists how a signature has changed. serving/compatibility.h says what breaks its callers. */
#pragma once

#include "analysis/diff/details.h"
#include "model/needs.h"

/* Its method, inputs and outputs. */
bool compare_interfaces(struct details *details, const struct signature *old,
                        const struct signature *new);

void compare_features(struct details *details, const struct needs *old, const struct needs *new);
