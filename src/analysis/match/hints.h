/* All that a match knows of a model besides shapes and values: its uses and its wiring, and what
 * its config and the presence of a graph suggest.
 *
 * Hints never pair weights. They keep a fold from taking a mean for a bias, or half of one layer
 * and half of another, and they spare it most of its search. */
#pragma once

#include "analysis/match/workspace.h"
#include "model/wiring.h"

enum job {
    JOB_UNKNOWN,
    JOB_KERNEL,
    JOB_GAMMA,
    JOB_BETA,
    JOB_BIAS, /* or a beta */
    JOB_MEAN,
    JOB_VARIANCE,
    JOB_LENGTH, /* the g of a weight normalization */
};

struct weight_hints {
    struct use use;
    struct site site;
    double epsilon;                     /* of the weight's layer, or 0 if none is recorded */
    struct conversion_facts conversion; /* of its model */

    /* For the search, which also goes by names that are too weak for a use. */
    enum job job;
    struct span scope; /* what the weights of one layer share; or all of the name */

    /* Of a variance. */
    bool has_no_epsilon;      /* it is a Normalization layer's, not a batch normalization's */
    bool is_pytorch_variance; /* so PyTorch's default epsilon is the likeliest */

    /* Of a weight with two axes or more. */
    bool has_outputs_first; /* as in PyTorch; a kernel of Keras has them last */
    bool feeds_hard_sigmoid;
    bool may_take_pixels; /* that the model rescales in a way that no config spells out */
};

/* A step y = x * factor + offset whose numbers are no weights. */
struct rescaling {
    double factor;
    double offset;
    uint32_t layer; /* in the wiring */
};

/* Numbers that a layer has in its config, where other layers have a weight. */
struct config_vector {
    struct weight_hints hints;
    const float *values;
    size_t count;
};

#define LAYERS_AT_INPUT 16

struct model_hints {
    /* What the program that wrote the model may have done. */
    bool may_merge_constants;  /* moved biases on, or multiplied constants into weights */
    bool may_invent_constants; /* made up tensors of its own, and kept one of several equal ones */
    bool ops_choose_layout;    /* chosen for each op which way round to store its kernel */

    struct rescaling input_rescalings[LAYERS_AT_INPUT];
    size_t input_rescaling_count;
    bool rescales_output;
    struct rescaling output_rescaling;
    struct buffer config_vectors; /* of struct config_vector */

    struct conversion_facts conversion;
    const struct wiring *wiring;
    const struct layers *layers;
    bool has_config;
    bool hides_input_arithmetic;
};

bool model_hints_load(struct model_hints *hints, struct workspace *work, const struct model *model);
void model_hints_free(struct model_hints *hints);

struct weight_hints weight_hints_of(const struct model_hints *model, struct tensor_path entry);

/* Whether it is the kernel with which a recurrent layer takes its input. */
static inline bool takes_sequence(struct use use)
{
    return op_is_recurrent(use.op) && use.kind == USE_KERNEL;
}

/* Whether it counts among the weights, although nothing is computed from it after training. */
bool only_training_uses(struct tensor_path entry);

/* What the weight's axes mean. Where only its name tells of it, its op is taken to be that of its
 * counterpart. */
struct axes axes_beside(const struct weight_hints *weight, int rank,
                        const struct weight_hints *counterpart);
