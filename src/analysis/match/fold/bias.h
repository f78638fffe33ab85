/* The bias of a fold whose scalings are known. */
#pragma once

#include "analysis/match/fold/fold.h"

/* Chooses the bias, means and betas so that the folded bias is confirmed, if any choice does. */
bool fold_find_bias(struct folding *folding, struct fold *fold);

/* Takes those that their names point to, and compares with whatever is most like the result. */
void fold_liken_bias(struct folding *folding, struct fold *fold);

/* Takes the mean and the beta that their names point to. */
void affine_take_named(struct affine *affine);

/* Takes those that their names point to, and compares nothing. The outputs must be set. */
void fold_take_named(struct folding *folding, struct fold *fold);
