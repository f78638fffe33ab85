/* What smtool check looks for in a save, besides the data of its tensors. */
#pragma once

#include "model/model.h"

bool dcp_check(const struct model *model, struct problems *problems, struct error *error);
