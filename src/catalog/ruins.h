/* Files that are named as models and are none any more: empty, blank, overwritten, or still a
 * pointer. A sound model beside one must not be taken for what was meant. */
#pragma once

#include "catalog/candidates.h"

/* For the only model that a search has found. Fails if a ruin outside the claimed folders may have
 * been meant instead. Adds to the location's notice if one was passed over, or a file could not be
 * read. */
bool rule_out_ruins(const struct discovery *discovery, const struct candidates *candidates,
                    struct location *only, struct arena *arena, struct error *error);
