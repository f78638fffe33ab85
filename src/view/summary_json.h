/* summary.json */
#pragma once

#include "model/model.h"

/* Its content, as a new reference. */
json_t *json_summary(const struct model *model, struct error *error);
