/* Biases that a converter has moved on. Where no activation follows a layer, TFLite drops its bias
 * and adds kernel . bias to that of the next Dense layer, and so on down the chain. */
#pragma once

#include "analysis/match/fold/fold.h"

void pair_fold_chains(struct folding *folding);
