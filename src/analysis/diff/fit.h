/* Whether the weights of A would load into B, from names and shapes alone. */
#pragma once

#include "analysis/diff/pairing.h"

/* A scope of A that agrees with B as it is, and that the new prefix would spoil. */
struct kept_scope {
    struct span name;
    struct span with_prefix;
};

/* Added if A lacks a tensor, removed if B does, or of another shape. A's path is the one after the
 * renaming, unless B lacks it. */
struct misfit {
    struct pair pair;
    bool is_minor; /* a buffer or counter that one side lacks, which only a strict load minds */
};

struct fit {
    enum load_rule loading; /* unless it is by name, the names here are the paths of the keys */
    struct scopes prefixes; /* what most of A's names start with, and should start with */
    size_t renamed;         /* weights that get their name in B by that */
    const struct kept_scope *kept;
    size_t kept_count;
    size_t shed;    /* tensors outside A's prefix, if a copy for B is better without them all */
    bool has_clash; /* two tensors would then have one name */

    const struct misfit *misfits;
    size_t misfit_count;
    size_t minor_count; /* among those */
    size_t fitting;     /* weights */
};

static inline bool fit_needs_renaming(const struct fit *fit)
{
    return fit->prefixes.a.size || fit->prefixes.b.size;
}

/* Reads no tensor data. Fails unless all weights of both are listed with their shapes. */
bool find_fit(struct fit *fit, const struct model *a_model, const struct model *b_model,
              bool always_by_name, struct arena *arena, struct error *error);
