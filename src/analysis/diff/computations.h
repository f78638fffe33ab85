/* Compares two texts of computation.txt. */
#pragma once

#include "analysis/diff/details.h"

/* Adds a detail if they differ. After its first line, its message quotes the first lines that do.
 */
void compare_computations(struct details *details, struct span key, struct span a, struct span b);
