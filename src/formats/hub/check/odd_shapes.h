#pragma once

#include "formats/hub/check/rule.h"

/* Reports a weight that has one shape in a single layer, and another in all the like layers. */
bool check_odd_shapes(const struct section_check *check, struct error *error);
