/* Whether the signatures and the init op can run once the model is loaded. */
#pragma once

#include "formats/tensorflow/check/graph_check.h"

/* Walks them and the restore op, and notes what each uses. */
bool check_signatures(struct graph_check *check, struct error *error);
