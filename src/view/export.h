/* What an export lacks, since nothing in the file shows it. */
#pragma once

#include "model/model.h"

/* Appends a line for each kind of loss; nothing if that path in the tree is no export. */
bool export_print_losses(struct buffer *out, const struct model *model, const char *path,
                         struct error *error);
