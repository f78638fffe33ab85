/* The models that a command is given, in a folder as folder.h describes it. */
#pragma once

#include "folder.h"
#include "model/model.h"

/* Opens a file or a checkpoint's prefix in the folder, as smtool does; "" is the folder itself.
 * NULL if the model or its list of tensors is refused. */
struct model *operand_open(struct folder *folder, const char *name);
