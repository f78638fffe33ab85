/* The body of the targets for both checkpoint formats. */
#pragma once

#include "base/span.h"

/* Writes the folder that the input describes. If it holds a checkpoint of that format, reads and
 * verifies each tensor. */
void fuzz_checkpoint(struct span input, bool is_v1);
