/* Everything that can be found wrong with a model. These fail only if they cannot run. */
#pragma once

#include "analysis/check/findings.h"
#include "model/model.h"

bool check_model(const struct model *model, struct findings *findings, struct error *error);

/* The same for whatever the path means, even if it can hardly be opened. `tags` may be NULL. */
bool check_path(const char *path, const char *tags, struct findings *findings, struct error *error);
