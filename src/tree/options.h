/* The -o options that both programs take. */
#pragma once

#include "model/model.h"

struct tree_options {
    struct model_options model;
    bool all; /* every model below each path, following changes */
};

/* Returns whether the option is one of these. Its text must outlive the options. */
bool tree_option_apply(struct tree_options *options, const char *option);
