/* Factors that are no weights, but that converters fold into a kernel all the same. A kernel that
 * is merely scaled is a mistake, so each of these needs the model to vouch for it. */
#pragma once

#include "analysis/match/fold/fold.h"

#define MOST_CONSTANTS 8

struct constants {
    struct rescaling items[MOST_CONSTANTS];
    size_t count;
};

/* What the model may do to its input before the kernel gets it. */
struct constants constants_before(const struct folding *folding, const struct weight *kernel);

/* What an attention, an activation or the model's last layer may do to the kernel's outputs. */
struct constants constants_after(const struct folding *folding, const struct weight *kernel,
                                 uint64_t outputs);
