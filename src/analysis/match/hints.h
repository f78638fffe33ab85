/* All that a match knows of a model besides shapes and values: what names, a Keras config and the
 * presence of a graph suggest. No other file of the match reads those.
 *
 * Hints never pair weights. They keep a fold from taking a mean for a bias, or half of one layer
 * and half of another, and they spare it most of its search. */
#pragma once

#include "analysis/match/workspace.h"
#include "model/layers.h"
#include "model/names/labels.h"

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
    enum job job;
    struct span scope;         /* what the weights of one layer share; or all of the name */
    const struct layer *layer; /* to pass to may_feed; NULL if none is recorded */

    /* Of a variance. */
    double epsilon;           /* of the weight's layer, or 0 if none is recorded */
    bool has_no_epsilon;      /* it is a Normalization layer's, not a batch normalization's */
    bool is_pytorch_variance; /* so PyTorch's default epsilon is the likeliest */

    /* Of a weight with two axes or more. */
    bool has_outputs_first; /* as in PyTorch; a kernel of Keras has them last */
    bool is_embedding;
    bool is_ordinary_convolution; /* for certain, and so not a transposed one */
    bool seems_transposed_convolution;
    bool makes_queries; /* of an attention */
    bool feeds_hard_sigmoid;
    bool may_take_pixels;    /* that the model rescales in a way that no config spells out */
    const char *length_path; /* of its g, if it is the v of a weight normalization; or NULL */
};

/* A step y = x * factor + offset whose numbers are no weights. */
struct rescaling {
    double factor;
    double offset;
    const struct layer *layer; /* to pass to may_feed; NULL if none is recorded */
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

    const struct hint_sources *sources; /* private to hints.c */
};

bool model_hints_load(struct model_hints *hints, struct workspace *work, const struct model *model);
void model_hints_free(struct model_hints *hints);

/* `is_inner` is for an entry of inner_weights, which is not among the model's tensors. */
struct weight_hints weight_hints_of(const struct model_hints *model, struct tensor_path entry,
                                    bool is_inner);

/* Whether it counts among the weights, although nothing is computed from it after training. */
bool only_training_uses(struct tensor_path entry);

/* Whether an exporter has handed a weight on under the name that it had in the source. */
bool keeps_its_name(struct span source_path, struct span exported_path);

/* False only if the model shows that the output of `from` does not get to `to`, or only through an
 * activation or a further kernel. Either layer may be NULL. */
bool may_feed(const struct model_hints *model, const struct layer *from, const struct layer *to);
