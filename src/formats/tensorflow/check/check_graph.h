/* What smtool check looks for in TensorFlow's graphs. */
#pragma once

#include "model/model.h"

bool check_graphs(const struct model *model, struct problems *problems, struct error *error);
