/* The -o options that both programs take. */
#pragma once

#include "derived/derivation.h"

struct tree_options {
    struct model_options model;
    struct derivation derivation;
    bool all; /* every model below each path, following changes */
};

/* Returns whether the option is one of these. Its text must outlive the options. */
bool tree_option_apply(struct tree_options *options, const char *option);

/* Fails for options that do not go together. */
bool tree_options_check(const struct tree_options *options, struct error *error);
