/* Models that exist nowhere: each tensor is computed from those of other models as it is read. */
#pragma once

#include "model/model.h"

/* What is to be made of a model, in the order of these members. Zeroed, it asks for nothing. */
struct derivation {
    const char *average; /* how many checkpoints, as it was given; empty for all */
    const char *adapter;
    const char *layout;
    const char *minus;
    const char *repeated; /* an option that was given twice */
};

/* Returns whether the option is one of these. Its text must outlive the derivation. */
bool derivation_take_option(struct derivation *derivation, const char *option);

static inline bool derivation_is_set(const struct derivation *derivation)
{
    return derivation->average || derivation->adapter || derivation->layout || derivation->minus;
}

/* Fails for a value that means nothing, and for options that do not go together. */
bool derivation_check(const struct derivation *derivation, struct error *error);

/* As model_open_path, which it is if the derivation asks for nothing. */
struct model *derived_open(const char *path, const struct model_options *options,
                           const struct derivation *derivation, struct error *error);
