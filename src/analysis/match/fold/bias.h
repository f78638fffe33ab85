/* The bias of a fold whose scalings are known. */
#pragma once

#include "analysis/match/fold/fold.h"

/* Chooses the bias, means and betas so that the folded bias is confirmed, if any choice does. */
bool fold_find_bias(struct folding *folding, struct fold *fold);

/* Takes the bias, means and betas that the hints name, and compares the folded bias with whatever
 * is most like it. */
void fold_liken_bias(struct folding *folding, struct fold *fold);

/* Takes the mean and the beta that the hints name. */
void affine_take_named(struct affine *affine);

/* Takes the bias, means and betas that the hints name. The fold's outputs must be set. */
void fold_take_named(struct folding *folding, struct fold *fold);
