/* A save's tensors, each joined from its pieces. */
#pragma once

#include "formats/dcp/save.h"

/* Fills in the model's tensors, once the files are open. */
bool save_list_tensors(const struct save *save, struct model *model, struct error *error);
