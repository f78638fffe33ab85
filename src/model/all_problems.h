/* All that is wrong with a model, as problems.txt lists it. */
#pragma once

#include "model/model.h"

/* Every fault that shows without reading numeric data. Scans the graphs' nodes and reads the names
 * on first use. */
const struct problems *model_problems(const struct model *model, struct error *error);
