/* What TorchScript's code says of its modules. Their pickle has parameters, buffers and any other
 * tensors alike as attributes, and only the code tells which belong to the state dict. */
#pragma once

#include "formats/pytorch/pickle.h"

/* Appends a span "CLASS.NAME" for each attribute that holds tensors but is neither a parameter nor
 * a buffer. `name` is the source's below code/, such as "__torch__/net.py". */
bool script_list_extras(struct pickles *pickles, const struct source *source, struct span name,
                        struct buffer *extras, struct error *error);

/* Once they are sorted. */
bool script_is_extra(const struct buffer *extras, struct span class_name, struct span attribute);
