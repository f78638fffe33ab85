/* New values for a tensor, from an .npy file. */
#pragma once

#include "formats/writing/writer.h"

/* The file's array as a tensor of the entry's type and, unless that was dropped, its shape. It
 * stays open with the edit, and is among its inputs. */
const struct tensor *replacement_open(struct model_edit *edit, const struct tensor_edit *entry,
                                      const char *path, struct error *error);
