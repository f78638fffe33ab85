/* The Python code that loading a folder would run, besides what its weights import. */
#pragma once

#include "model/model.h"

/* Adds the note python_code for each file that names or holds some. */
bool check_code(const struct model *model, struct problems *problems, struct error *error);
