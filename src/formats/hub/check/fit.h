/* Whether weights contradict their config. The rules know the usual names of modules and no
 * architecture, and say nothing unless every tensor that could show a size shows another. */
#pragma once

#include "formats/hub/check/sections.h"
#include "model/problems.h"

/* Adds config_mismatch for each contradiction. `path` is the config's. */
bool check_fit(const json_t *config, const char *path, struct stored_weights weights,
               struct problems *problems, struct error *error);
