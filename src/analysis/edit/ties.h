/* A loader copies each of several tied tensors into their one array in turn, so a new value counts
 * only if all of them have it. */
#pragma once

#include "formats/writing/writer.h"

/* Fails if a tensor was set, and the copy keeps old values of it in another arrangement. */
bool ties_check(const struct model_edit *edit, struct error *error);
