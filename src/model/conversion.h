/* What a converted file, and the architecture that it names, tell of how its weights were made. */
#pragma once

#include "base/util.h"

/* How a rotary embedding pairs the outputs of each head. */
enum rotary_order {
    ROTARY_UNKNOWN,
    ROTARY_NEIGHBOURS,
    ROTARY_HALVES,
};

/* Whatever is zero is not known. */
struct conversion_facts {
    bool has_standard_names;    /* llama.cpp's, such as "blk.0.attn_q.weight" */
    bool adds_one_to_norms;     /* their scales are 1 more than in the model's own code */
    bool has_importance_matrix; /* by which its quantizer weighted the errors */
    enum rotary_order rotary_order;
    uint64_t head_width;
    uint64_t fused_groups; /* of heads, if the model's own code fuses its attention by groups */
};
