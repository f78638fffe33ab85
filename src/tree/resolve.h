/* Does for a path in the tree what the kernel does for one in a mount. */
#pragma once

#include "tree/tree.h"

/* Follows links within the tree. One that leads out of it, as an asset's may, can only come last,
 * and is then the result. Fails if there is no such node. */
bool tree_resolve(struct tree *tree, const char *path, struct node *node, struct error *error);
