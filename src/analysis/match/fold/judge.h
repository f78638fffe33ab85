/* Judges a fold, and gives all its weights the verdict. */
#pragma once

#include "analysis/match/fold/fold.h"

/* Whether the normalizations scale the axes that they should, where shapes alone leave a choice. */
bool fold_has_right_axes(const struct fold *fold);

/* Whether the other model has the folded kernel, scaled along the right axes. */
bool fold_find_kernel(const struct folding *folding, struct fold *fold);

/* For a fold whose kernel and bias have been compared. `mistake` says what is wrong besides the
 * kernel's elements, or is NULL. */
void fold_settle(const struct fold *fold, const char *mistake);
