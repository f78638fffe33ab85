#pragma once

#include "model/model.h"

/* A format's `check`, for a step without the file that lists its items. */
bool orbax_check(const struct model *model, struct problems *problems, struct error *error);
