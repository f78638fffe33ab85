#pragma once

#include "model/model.h"

/* A download that was given its full size at the start, and then stopped, ends in zeros. Reports a
 * file without checksums whose zeros start where no weights would: within a row of a matrix. */
bool check_tails(const struct model *model, struct problems *problems, struct error *error);
