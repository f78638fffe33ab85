/* Compares the configs of two models, key by key. */
#pragma once

#include "analysis/diff/details.h"
#include "model/model.h"

/* Adds a detail for each setting that differs. Fails if either config cannot be read. */
bool compare_configs(struct details *details, const struct model_config *a,
                     const struct model_config *b);
