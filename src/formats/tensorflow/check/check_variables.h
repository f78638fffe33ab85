/* What a graph would restore, against what the checkpoint holds. */
#pragma once

#include "formats/tensorflow/check/graph_check.h"

bool check_variables(const struct graph_check *check, struct error *error);
