/* A model's layers and how it was trained, if it records them. */
#pragma once

#include "model/model.h"

struct layer_weight {
    struct span name; /* within the layer: "gamma", "forward_lstm/lstm_cell/kernel" */
    const struct tensor *tensor;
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
    double epsilon; /* of a normalization; 0 if it records none */
    json_t *settings;
};

struct layers {
    struct span model_name;
    struct span model_class;
    const struct layer *items; /* in the model's own order */
    size_t count;
    json_t *training; /* the content of training.json; or NULL */
};

/* Empty for a model that records none. */
const struct layers *model_layers(const struct model *model, struct error *error);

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
