/* Files that are named as models and are none any more: empty, blank, overwritten, or still a
 * pointer. A sound model beside one must not be taken for what was meant. */
#pragma once

#include "catalog/discovery.h"

/* For the only model that a search has found. Fails if a ruin may have been meant instead. Sets the
 * location's notice if one was passed over, or a file could not be read. */
bool rule_out_ruins(const struct discovery *discovery, struct location *only, struct arena *arena,
                    struct error *error);
