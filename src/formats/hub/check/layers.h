/* The number of layers that a config states, against the numbers in the keys. */
#pragma once

#include "formats/hub/check/rule.h"

bool check_layers(const struct section_check *check, struct error *error);
