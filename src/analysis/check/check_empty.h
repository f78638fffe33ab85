/* Finds the saves that succeeded and hold nothing. */
#pragma once

#include "model/model.h"

/* Adds the warning empty_weights, unless an error explains what is missing. */
bool check_empty(const struct model *model, struct problems *problems, struct error *error);
