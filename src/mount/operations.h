/* The FUSE requests. Each finds a node, asks the tree, and replies once. */
#pragma once

#include "mount/filesystem.h"

extern const struct fuse_lowlevel_ops operations;
