/* Whether TF Serving can load a SavedModel. */
#pragma once

#include "model/model.h"

/* As `check_loading` in struct serving_checks. */
bool check_loading(const struct model *model, struct problems *problems, struct error *error);
