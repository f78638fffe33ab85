/* What smtool check looks for in a model that has a config. */
#pragma once

#include "model/model.h"

/* Does nothing to any other model. */
bool check_folder(const struct model *model, struct problems *problems, struct error *error);
