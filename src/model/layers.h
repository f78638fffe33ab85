/* A model's layers and how it was trained, if it records them. */
#pragma once

#include "model/blueprint.h"
#include "model/model.h"

struct layer_weight {
    struct span name; /* within the layer: "gamma", "forward_lstm/lstm_cell/kernel" */
    const struct tensor *tensor;
    enum layer_op op; /* these three are zero unless its layer's class tells them */
    enum use_kind kind;
    struct axes axes;
};

/* Numbers that a layer has among its settings, where other layers have a weight. */
struct layer_constant {
    enum use_kind kind;
    const double *values;
    size_t count;
    bool is_list; /* with a number for each channel */
};

/* What a layer without a kernel does to the order of the numbers that it is given. */
enum layer_handling {
    LAYER_DOES_ANYTHING,
    LAYER_KEEPS_ORDER,
    LAYER_PERMUTES,
    LAYER_MOVES_CHANNELS, /* from the first axis to the last */
    LAYER_JOINS,
    LAYER_POOLS_ALL, /* one number is left for each channel */
};

struct layer {
    struct span name; /* "dense", or "tower/dense" within a nested model */
    struct span class_name;
    const struct span *inputs; /* names of the layers that feed it */
    size_t input_count;
    const struct shape *output_shapes; /* none if they are not recorded */
    size_t output_count;
    const struct layer_weight *weights; /* by name; a shared layer's are in each of its rows */
    size_t weight_count;
    bool has_all_weights; /* none can be missing from the list, so `parameters` is right */
    uint64_t parameters;
    bool is_trainable;
    enum layer_op op; /* that its class tells */
    enum layer_handling handling;
    enum channel_order channel_order; /* of a convolution */
    size_t call_count;
    bool is_input;
    uint32_t output_number; /* from 1, if it gives an output of the whole model */
    bool is_formula; /* it is an op or a function, and its settings do not tell what it computes */
    bool is_activation;     /* it does nothing else */
    struct span activation; /* that it ends in; or empty */
    double epsilon;         /* of a normalization; 0 if it records none */
    int axis; /* that a normalization has its weights for; 0 unless it records just one */
    bool reads_backward; /* a recurrent layer with one direction */
    const struct layer_constant *constants;
    size_t constant_count;
    json_t *settings; /* to be shown; only its format knows what they mean */
};

/* How the layers of two models are told to be the same. */
enum layer_identity {
    LAYERS_BY_NAME,
    LAYERS_IN_ORDER,
};

/* One setting of a layer, or of a model that holds layers. Equal values are spelled alike. */
struct layer_setting {
    struct span identity; /* of the layer; a value that refers to other layers has theirs */
    struct span layer;    /* its name; empty for the model itself */
    struct span key;      /* empty for its class, which each has */
    struct span value;
    bool may_be_unrecorded; /* so it counts only if the other model has it too */
};

struct layers {
    struct span model_name;
    struct span model_class;
    const struct layer *items; /* in the model's own order */
    size_t count;
    json_t *training; /* the content of training.json; or NULL */

    /* Appends a struct layer_setting for each. What those point to lies in the arena. */
    bool (*list_settings)(const struct layers *layers, enum layer_identity identity,
                          struct buffer *settings, struct arena *arena, struct error *error);
    struct blueprint (*blueprint)(const struct layers *layers, size_t number);
    const void *own; /* the format's */
};

/* Empty for a model that records none. */
const struct layers *model_layers(const struct model *model, struct error *error);

/* False for a subclass of a model, which only lists its layers. */
bool layers_are_connected(const struct layers *layers);

struct named_layer {
    struct span name;
    size_t number;
};

/* One for each layer, sorted for span_search. */
const struct named_layer *index_layers(const struct layers *layers, struct arena *arena,
                                       struct error *error);

/* The shape of its first output, which may be unknown. */
static inline struct shape layer_output(const struct layer *layer)
{
    return layer->output_count ? layer->output_shapes[0] : SHAPE_UNKNOWN;
}

/* Joined by commas; "-" if no shape is recorded. */
void layer_print_outputs(struct buffer *out, const struct layer *layer);

/* Joined by commas, and not escaped. */
void layer_print_inputs(struct buffer *out, const struct layer *layer);

/* The layer's weight with that name, or NULL. */
static inline const struct tensor *layer_weight(const struct layer *layer, const char *name)
{
    const struct layer_weight *found =
        span_search(span_of(name), layer->weights, layer->weight_count, sizeof *layer->weights);
    return found ? found->tensor : NULL;
}
