/* Compares the files under two models' assets/, such as vocabularies, which a graph only names. */
#pragma once

#include "analysis/diff/details.h"
#include "model/model.h"

/* Adds a detail for each that differs. Fails if one cannot be read. */
bool compare_assets(struct details *details, const struct model *a, const struct model *b);
