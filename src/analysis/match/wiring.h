/* What a model's config says of which layer feeds which, and so of what may be merged. */
#pragma once

#include "analysis/match/weight.h"

struct wiring {
    const struct named_layer *layers; /* by name */
    size_t count;
};

void wiring_init(struct wiring *wiring, struct workspace *work, const struct layers *layers);

/* False only if the config shows that the output of one does not get to the other, or only through
 * an activation or a further kernel. Either may be NULL, for a layer that is not recorded. */
bool wiring_allows(const struct wiring *wiring, const struct layer *from, const struct layer *to);
