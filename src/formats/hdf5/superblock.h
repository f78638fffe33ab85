/* The start of an HDF5 file: enough to know one, and whether it is whole. */
#pragma once

#include "base/span.h"

struct superblock {
    bool is_found;
    uint64_t claimed_size; /* of the file; 0 if it ends before saying */
};

/* In the first bytes of a file. */
struct superblock superblock_find(struct span head);
