/* What it takes to build a layer anew, beyond the shapes and the uses of its weights. */
#pragma once

#include "model/conventions.h"

/* Of the layers that share an op. */
enum variety {
    VARIETY_UNKNOWN,
    VARIETY_LAYER_NORM,
    VARIETY_GROUP_NORM,
    VARIETY_RMS_NORM,
    VARIETY_STANDARDIZATION, /* by a mean and a variance that training does not change */
    VARIETY_PRELU,
};

/* Whatever is zero is not known, or does not apply. */
struct blueprint {
    struct span class_name; /* within any wrappers; empty if no config records the layer */
    enum variety variety;
    const char *oddity; /* what it does otherwise than usual: "it has no reset_after" */
    bool is_for_each_step;

    struct sliding sliding;
    bool has_output_padding;
    uint16_t output_padding[MOST_SPATIAL_AXES];

    double epsilon;
    double momentum;  /* the share of the old statistics that an update keeps */
    int64_t groups;   /* of a convolution or a normalization; -1 for as many as it has channels */
    int channel_axis; /* of any other normalization, unless that is the last */
    bool is_on_inner_axes; /* a layer normalization of other axes than the last */

    bool is_causal;         /* an attention */
    bool is_time_major;     /* a recurrent layer, whose input has the steps before the batch */
    bool masks_zero;        /* an embedding, for which that index is padding */
    bool has_relu;          /* a simple recurrent layer, in place of tanh */
    bool reads_backward;    /* a recurrent layer; or the first direction of two */
    struct span merge_mode; /* of the two directions, unless they are joined end to end */
};
