/* The arithmetic of a folded bias, with bounds that cover float32 in any order. */
#pragma once

#include "analysis/match/fold/fold.h"

/* Whether what comes before the kernel adds anything but zeros. */
bool fold_shifts_inputs(const struct fold *fold);

/* For each output of the kernel, what the shift before it adds. `incoming` is a bias that the layer
 * before has passed on, with one element for each channel of the affine BEFORE; or NULL. */
bool fold_carry_shift(const struct fold *fold, const struct real *incoming, struct real *carried);

/* One element of the folded bias. `carried` is from fold_carry_shift. */
struct real fold_bias_at(const struct fold *fold, const struct real *carried, uint64_t channel);
