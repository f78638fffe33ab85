/* Tensors that are one array under several names, as an embedding and the head often are. A loader
 * copies each into that array in turn, so a new value counts only if all of them have it. */
#pragma once

#include "formats/writing/writer.h"

/* Whether they are the same elements in the same order. */
bool are_tied(const struct model_edit *edit, const struct tensor_edit *a,
              const struct tensor_edit *b);

/* Fails if a tensor was set, and the copy keeps old values of it in another arrangement. */
bool ties_check(const struct model_edit *edit, struct error *error);
