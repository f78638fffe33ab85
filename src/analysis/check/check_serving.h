/* Checks a base directory, and the version in it that TF Serving would load. */
#pragma once

#include "analysis/check/findings.h"

/* `tags` may be NULL. Fails only if it cannot run. */
bool check_serving(const char *base, const char *tags, struct findings *findings,
                   struct error *error);
