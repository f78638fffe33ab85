/* Files that are named as models and are none any more: empty, blank, overwritten, or still a
 * pointer. A sound model beside one must not be taken for what was meant. */
#pragma once

#include "catalog/candidates.h"

/* For the only model that a search has found. Fails if a ruin outside the claimed folders may have
 * been meant instead. Adds to the location's notice if one was passed over, or a file could not be
 * read. */
bool rule_out_ruins(const struct discovery *discovery, const struct candidates *candidates,
                    struct location *only, struct arena *arena, struct error *error);

/* Whether an examined file is a ruin that nothing accounts for: no model that was found reports it,
 * and its folder stands for no other. */
bool is_lost_model(const struct discovery *discovery, const struct examined *file, bool *is_lost,
                   struct error *error);
