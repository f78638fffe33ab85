/* The sizes that a config states, against the shapes of the tensors that usually show them. */
#pragma once

#include "formats/hub/check/rule.h"

bool check_shapes(const struct section_check *check, struct error *error);

/* 0 if the tensor's shape is not that of the numbers that it stands for, or it has no such axis. */
int64_t logical_extent(const struct tensor *tensor, int axis);
