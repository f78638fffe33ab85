/* Whether the weights of A would load into B, from names and shapes alone. */
#pragma once

#include "analysis/diff/pairing.h"

/* A scope of A that agrees with B as it is, and that the new prefix would spoil. */
struct kept_scope {
    struct span name;
    struct span with_prefix;
};

struct fit {
    struct scopes prefixes; /* what most of A's names start with, and should start with */
    size_t renamed;         /* weights that get their name in B by that */
    const struct kept_scope *kept;
    size_t kept_count;
    bool sheds_optimizer; /* A has an optimizer's state outside its prefix, and B has none */

    /* Those that do not fit: added if A lacks one, removed if B does, or of another shape. A's
     * paths are those after the renaming, unless B lacks them. */
    const struct pair *misfits;
    size_t misfit_count;
    size_t fitting;
};

static inline bool fit_needs_renaming(const struct fit *fit)
{
    return fit->prefixes.a.size || fit->prefixes.b.size;
}

/* Reads no tensor data. Fails unless all weights of both are listed with their shapes. */
bool find_fit(struct fit *fit, const struct model *a_model, const struct model *b_model,
              struct arena *arena, struct error *error);
