/* Finds every model below a folder. */
#pragma once

#include "catalog/discovery.h"

/* Lone arrays and archives are only examined. A trainer's temporary files are left out, but a model
 * may still be unfinished. A folder that cannot be listed counts as empty. */
bool discover(struct discovery *discovery, const char *directory, struct error *error);
