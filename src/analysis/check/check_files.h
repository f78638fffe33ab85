/* Verifies what a container guards besides tensors, such as a graph in a zip. */
#pragma once

#include "model/model.h"

/* Adds nothing for a file that the problems already have an error about. */
bool check_files(const struct model *model, struct problems *problems, struct error *error);
