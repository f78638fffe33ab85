/* The steps of the search. Each settles some of the weights that are still open. */
#pragma once

#include "analysis/match/side.h"

/* Each weight against a whole one, found by its corners. */
void pair_wholes(struct model_side *a, struct model_side *b);

/* The same where the corners told too little, by a fingerprint of all the elements. */
void pair_by_profile(struct model_side *a, struct model_side *b);

/* These two return false if they ran out of effort. They work in either direction. */
bool pair_folds(struct model_side *from, struct model_side *to);
bool pair_cuts(struct model_side *from, struct model_side *to);

/* PyTorch's weight normalization, multiplied out. */
void pair_weight_norms(struct model_side *from, struct model_side *to);

/* A hard sigmoid is relu6(x + 3) / 6, and converters add the 3 to the bias before it. */
void pair_gate_biases(struct model_side *from, struct model_side *to);

/* Zero biases and scales of one, which converters leave out. */
void pass_neutrals(struct model_side *a, struct model_side *b);

/* Normalizations that are still as they began are all alike, so a fold cannot say which it took. */
void pass_untrained_norms(struct model_side *a);

/* The rest pass nothing: they find what a weight has been turned into by mistake. */
void explain_by_folds(struct model_side *a, struct model_side *b);
void explain_by_cuts(struct model_side *a, struct model_side *b);
void explain_by_profile(struct model_side *a, struct model_side *b);
void doubt_borrowed(struct model_side *a, struct model_side *b);
void doubt_squares(struct model_side *a, const struct model_side *b);
