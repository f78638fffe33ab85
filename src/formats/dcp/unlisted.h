/* PyTorch takes apart only dicts and lists. It pickles a tuple or an object whole, and the metadata
 * does not list the tensors in it. */
#pragma once

#include "formats/dcp/piece.h"
#include "formats/pytorch/walk.h"

/* In a plain value that has been unpickled. */
bool count_unlisted(struct torch_file *file, const char *path, struct array_counts *counts,
                    struct error *error);

/* A format's `require_listed`. It reads the plain values, once. */
bool dcp_require_listed(const struct model *model, struct error *error);
