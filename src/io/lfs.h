/* Git LFS leaves a few lines of text in place of a file that has not been fetched. */
#pragma once

#include "io/source.h"

#define LFS_POINTER_ADVICE "a Git LFS pointer; run git lfs pull"

bool starts_as_lfs_pointer(struct span head);

/* Fails with ERROR_LFS_POINTER if the source is one. Reads only a small source. */
bool refuse_lfs_pointer(const struct source *source, struct error *error);
