#pragma once

#include "formats/hub/check/rule.h"

/* Reports a layer that is like another of its stack, but for weights that it cannot do without. */
bool check_gaps(const struct section_check *check, struct error *error);
