/* Factors that are no weights, but that converters fold into a kernel all the same. A kernel that
 * is merely scaled is a mistake, so each of these needs the model to vouch for it. */
#pragma once

#include "analysis/match/side.h"

#define MOST_CONSTANTS 8

struct constant {
    double factor;
    double offset;
};

/* These fill in up to MOST_CONSTANTS, and return their number. */

/* What the model may do to its input before the first layer. */
size_t input_rescalings(const struct weight *kernel, const struct model_side *side,
                        const struct model_side *to, struct constant *constants);

/* What it does to the last layer's output, or the kernel's activation to its input. */
size_t output_rescalings(const struct weight *kernel, const struct model_side *side,
                         struct constant *constants);

/* The 1 / sqrt(width of a head) of attention, if the kernel makes its queries. */
size_t query_scales(const struct weight *kernel, uint64_t outputs, const struct model_side *to,
                    struct constant *constants);
